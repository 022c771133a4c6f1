# Sets GPU_OBJS and LINK_WITH_GPU, for the programs that hold an engine. The extension's library links no CUDA.

NVCC ?= $(shell PATH="$$PATH:/usr/local/cuda/bin" command -v nvcc)
NVCC := $(NVCC)

ifeq ($(NVCC),)

GPU_OBJS = build/common/src/engine/no_gpu.o
LINK_WITH_GPU = $(CC) -pthread

all: say-no-gpu
.PHONY: say-no-gpu
say-no-gpu:
	@echo 'gpucount: no nvcc, so this build counts on the CPU only'

else

# Each architecture takes its own compilation. The last also goes in as PTX, which newer GPUs compile when they load it.
CUDA_ARCH ?= $(or $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | grep -x '[0-9]*' | sort -un),75)
# Code also runs on later GPUs of its major version, so a release needs one of each that this nvcc knows. 11 is Arm only.
RELEASE_ARCH = $(filter $(subst sm_,,$(shell $(NVCC) --list-gpu-code)),75 80 90 100 $(if $(filter aarch64,$(shell uname -m)),110) 120)
override CUDA_ARCH := $(if $(filter release,$(CUDA_ARCH)),$(RELEASE_ARCH),$(subst .,,$(CUDA_ARCH)))
CUDA_TARGETS = $(foreach arch,$(CUDA_ARCH),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	-gencode arch=compute_$(lastword $(CUDA_ARCH)),code=compute_$(lastword $(CUDA_ARCH))
NVCC_FLAGS = -std=c++17 --extended-lambda -O3 -lineinfo -Isrc -Icuda $(CUDA_TARGETS) -Xcompiler -Wall,-Wextra,-Wno-unused-parameter \
	$(if $(WERROR),-Werror all-warnings -Xcompiler -Werror)
# The engine's kernels must keep to their registers on the architecture that they are tuned for.
build/cuda/%.o: NVCC_FLAGS += $(if $(and $(WERROR),$(filter 90,$(firstword $(CUDA_ARCH)))),-Xptxas -warn-spills -Xptxas -Werror)

GPU_OBJS = $(patsubst %.cu,build/%.o,$(wildcard cuda/*/*.cu))
LINK_WITH_GPU = $(NVCC) -cudart static -Wno-deprecated-gpu-targets

build/%.o: %.cu build/cuda.stamp
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -c $< -o $@

endif

build/cuda.stamp: FORCE
	$(call stamp,$(NVCC) $(CUDA_ARCH))
