# The programs that test and time the engines without PostgreSQL.

ENGINE_TEST_OBJS := $(call objects_of,build/common,test/engine/*.c)

build/engine_test: $(ENGINE_TEST_OBJS) $(ENGINE_OBJS) $(GPU_OBJS) build/cuda.stamp
	$(LINK_WITH_GPU) $(filter %.o,$^) -lm -o $@

KERNEL_BENCH_OBJS = $(if $(NVCC),$(patsubst %.cu,build/%.o,$(wildcard test/kernels/*.cu)))

build/kernel_bench: $(KERNEL_BENCH_OBJS) $(ENGINE_OBJS) $(GPU_OBJS) build/cuda.stamp
	$(if $(NVCC),$(LINK_WITH_GPU) $(filter %.o,$^) -lm -o $@,$(error the kernel benchmark needs nvcc))
