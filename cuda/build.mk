# Sets GPU_OBJS and LINK_WITH_GPU, for the programs that hold an engine. The extension's library links no CUDA.

LEAST_CUDA_MAJOR = 12
LEAST_ARCH = 75

NVCC ?= $(shell PATH="$$PATH:/usr/local/cuda/bin" command -v nvcc)
NVCC := $(NVCC)

# Both take a limit and a list of numbers, and return those on its one side, ascending.
at_least = $(shell printf '%s\n' $(2) | awk 'NF && $$1 >= $(1)' | sort -un)
at_most = $(shell printf '%s\n' $(2) | awk 'NF && $$1 <= $(1)' | sort -un)

ifeq ($(NVCC),)
WHY_NO_GPU = no nvcc
else
CUDA_VERSION := $(or $(shell $(NVCC) --version | sed -n 's/.*release \([0-9.]*\).*/\1/p'),$(error cannot run NVCC=$(NVCC)))
ifeq ($(call at_least,$(LEAST_CUDA_MAJOR),$(CUDA_VERSION)),)
WHY_NO_GPU = CUDA $(CUDA_VERSION) is older than $(LEAST_CUDA_MAJOR).0
else

KNOWN_ARCH := $(call at_least,$(LEAST_ARCH),$(subst sm_,,$(shell $(NVCC) --list-gpu-code | grep -x 'sm_[0-9]*')))
LOCAL_ARCH := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | grep -x '[0-9]*')

# Each architecture takes its own compilation. The last also goes in as PTX, which newer GPUs compile when they load it.
# So a GPU that is newer than nvcc gets the latest code that nvcc can make, and one that is too old gets none.
CUDA_ARCH ?= $(call at_least,0,$(foreach gpu,$(or $(LOCAL_ARCH),$(LEAST_ARCH)),$(lastword $(call at_most,$(gpu),$(KNOWN_ARCH)))))
# Code also runs on later GPUs of its major version, so a release needs one of each that this nvcc knows. 11 is Arm only.
RELEASE_ARCH = $(filter $(KNOWN_ARCH),75 80 90 100 $(if $(filter aarch64,$(shell uname -m)),110) 120)
override CUDA_ARCH := $(if $(filter release,$(CUDA_ARCH)),$(RELEASE_ARCH),$(subst .,,$(CUDA_ARCH)))

$(foreach arch,$(filter-out $(KNOWN_ARCH),$(CUDA_ARCH:a=)),$(error CUDA_ARCH has $(arch), but CUDA $(CUDA_VERSION) can build gpucount only for $(KNOWN_ARCH)))
ifeq ($(CUDA_ARCH),)
WHY_NO_GPU = $(if $(LOCAL_ARCH),the GPU has compute capability $(firstword $(LOCAL_ARCH)) and the least is $(LEAST_ARCH),CUDA_ARCH is empty)
endif

endif
endif

ifdef WHY_NO_GPU

override NVCC :=
GPU_OBJS = build/common/src/engine/no_gpu.o
LINK_WITH_GPU = $(CC) -pthread $(GIVEN_LDFLAGS)

all: say-no-gpu
.PHONY: say-no-gpu
say-no-gpu:
	@echo 'gpucount: $(WHY_NO_GPU), so this build counts on the CPU only'

else

# nvcc would cut a flag for the host's compiler at its commas.
comma = ,
for_host = $(foreach flag,$(1),-Xcompiler '$(subst $(comma),\$(comma),$(flag))')

CUDA_TARGETS = $(foreach arch,$(CUDA_ARCH),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	-gencode arch=compute_$(lastword $(CUDA_ARCH)),code=compute_$(lastword $(CUDA_ARCH))
NVCC_FLAGS = -std=c++17 --extended-lambda -O3 -lineinfo -Isrc -Icuda $(CUDA_TARGETS) -Xcompiler -Wall,-Wextra,-Wno-unused-parameter \
	$(call for_host,$(GIVEN_CPPFLAGS) $(GIVEN_CXXFLAGS)) $(if $(WERROR),-Werror all-warnings -Xcompiler -Werror)
# The engine's kernels must keep to their registers on the architecture that they are tuned for.
build/cuda/%.o: NVCC_FLAGS += $(if $(and $(WERROR),$(filter 90,$(firstword $(CUDA_ARCH)))),-Xptxas -warn-spills -Xptxas -Werror)

GPU_OBJS = $(patsubst %.cu,build/%.o,$(wildcard cuda/*/*.cu))
LINK_WITH_GPU = $(NVCC) -cudart static -Wno-deprecated-gpu-targets $(call for_host,$(GIVEN_LDFLAGS))

build/%.o: %.cu build/cuda.stamp
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -c $< -o $@

endif

build/cuda.stamp: FORCE
	$(call stamp,$(NVCC) $(CUDA_ARCH))
