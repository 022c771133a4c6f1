# The programs that test and time the engines without PostgreSQL.

ENGINE_TEST_OBJS := $(call objects_of,build/common,test/engine/*.c)

build/engine_test: $(ENGINE_TEST_OBJS) $(ENGINE_OBJS) $(GPU_OBJS) build/cuda.stamp
	$(LINK_WITH_GPU) $(filter %.o,$^) -o $@
