# The programs that test and time the engines without PostgreSQL.

ENGINE_TEST_OBJS := $(call objects_of,build/common,test/engine/*.c)

build/engine_test: $(ENGINE_TEST_OBJS) $(ENGINE_OBJS) $(GPU_OBJS) build/cuda.stamp
	$(LINK_WITH_GPU) $(filter %.o,$^) -o $@

build/kernel_bench: $(patsubst %.cu,build/%.o,$(wildcard test/kernels/*.cu)) $(ENGINE_OBJS) $(GPU_OBJS)
	$(if $(NVCC),$(LINK_WITH_GPU) $^ -o $@,$(error the kernel benchmark needs nvcc))
