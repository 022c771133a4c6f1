# make, make install, make installcheck   as for any extension; PG_CONFIG=... chooses the server
# make demo, test, test-gpu, bench, lint  set themselves up, and touch no existing cluster
# make dist, deb                          pack the latest commit for PGXN and for Debian, in build/
#
# NVCC=           builds without the GPU engine
# CUDA_ARCH=90    the compute capabilities to build for; the default is this machine's GPU, else portable code
#                 "release" stands for all from 7.5 on
# WERROR=1        turns warnings into errors
# TEST_HOOKS=1    adds the hooks by which tests pause a scan or inject a failure; never for a real server

SELF_CONTAINED_GOALS = demo test test-gpu bench bench-kernels lint dist deb

ifneq ($(filter $(SELF_CONTAINED_GOALS),$(MAKECMDGOALS)),)

# These may have to install PostgreSQL first, so they cannot include PGXS.
include test/goals.mk

RELEASE := gpucount-$(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' META.json)

dist:
	@mkdir -p build
	git archive --prefix=$(RELEASE)/ --output=build/$(RELEASE).zip HEAD

# In a copy, since a package build cleans its tree and rewrites debian/control.
deb: export PG_SUPPORTED_VERSIONS ?= installed
deb:
	@test/install-missing build server deb
	rm -rf build/deb/$(RELEASE)
	mkdir -p build/deb
	git archive --prefix=$(RELEASE)/ HEAD | tar -x -C build/deb
	cd build/deb/$(RELEASE) && pg_buildext updatecontrol && dpkg-buildpackage --build=binary --no-sign
	rm -rf build/deb/$(RELEASE)

else

# A packager's flags, such as those of dpkg-buildflags. PGXS is about to replace them by the server's.
$(foreach flags,CPPFLAGS CFLAGS CXXFLAGS LDFLAGS,$(eval GIVEN_$(flags) := $$($(flags))))

PG_CONFIG ?= pg_config
PGXS := $(or $(shell $(PG_CONFIG) --pgxs),$(error cannot run PG_CONFIG=$(PG_CONFIG)))
PG_BUILD := build/pg$(shell $(PG_CONFIG) --version | sed -E 's/[^0-9]*([0-9]+).*/\1/')

objects_of = $(patsubst %.c,$(1)/%.o,$(filter-out src/engine/no_gpu.c,$(wildcard $(2))))
ENGINE_OBJS := $(call objects_of,build/common,src/program/*.c src/dictionary/*.c src/engine/*.c src/engine/*/*.c)
PROTOCOL_OBJS := $(call objects_of,build/common,src/protocol/*.c)
SERVICE_OBJS := $(call objects_of,build/common,src/service/*.c src/service/*/*.c)

EXTENSION = gpucount
MODULE_big = gpucount
OBJS := $(call objects_of,$(PG_BUILD),src/api/*.c src/prewarm/*.c src/planner/*.c src/executor/*.c src/formulas/*.c src/types/*.c src/feed/*.c src/client/*.c) $(ENGINE_OBJS)
DATA = $(wildcard sql/gpucount--*.sql)
REGRESS = $(sort $(basename $(notdir $(wildcard expected/*.out))))
PG_CPPFLAGS = -Isrc $(GIVEN_CPPFLAGS)
PG_CFLAGS = $(GIVEN_CFLAGS) $(if $(WERROR),-Werror)
SHLIB_LINK = $(GIVEN_LDFLAGS) -pthread -lm -Wl,--version-script=src/exports.map
EXTRA_CLEAN = build

# Nothing here gains from being inlined by the server's JIT, and the bitcode would need clang.
override with_llvm = no
include $(PGXS)

include cuda/build.mk

# The engine, the protocol and the service know nothing of PostgreSQL, so one build of them serves every version.
COMMON_FLAGS = $(GIVEN_CPPFLAGS) $(GIVEN_CFLAGS) $(COPT) -std=gnu11 -O3 -g -fPIC -pthread -D_GNU_SOURCE -Isrc \
	-Wall -Wextra -Wshadow -Wmissing-prototypes -Wno-unused-parameter -Wno-missing-field-initializers $(if $(WERROR),-Werror)

build/common/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) $(HOOK_FLAGS) -MMD -MP -c $< -o $@

$(PG_BUILD)/%.o: %.c $(PG_BUILD)/server.stamp
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) $(HOOK_FLAGS) -MMD -MP -c $< -o $@

# A stamp's time changes only with its text, so what depends on it is rebuilt when a build option changes.
stamp = @mkdir -p $(@D); echo '$(1)' | cmp -s - $@ || echo '$(1)' >$@

$(PG_BUILD)/server.stamp build/server.stamp: FORCE
	$(call stamp,$(includedir_server) $(VERSION))

# Only the C files that name GPUCOUNT_TEST_HOOKS differ in a test build, so a change of build recompiles just those.
# The assignment keeps the environment from turning the hooks on.
TEST_HOOKS =
HOOKED_SOURCES := $(shell grep -rl GPUCOUNT_TEST_HOOKS src cuda)
$(foreach file,$(filter-out %.c,$(HOOKED_SOURCES)),$(error $(file) names GPUCOUNT_TEST_HOOKS, which only .c files may))
HOOKED_OBJS := $(foreach folder,build/common $(PG_BUILD),$(HOOKED_SOURCES:%.c=$(folder)/%.o))
$(HOOKED_OBJS): HOOK_FLAGS = $(if $(TEST_HOOKS),-DGPUCOUNT_TEST_HOOKS)
$(HOOKED_OBJS): build/test-hooks.stamp

build/test-hooks.stamp: FORCE
	$(call stamp,$(TEST_HOOKS))

$(shlib): build/server.stamp src/exports.map

build/gpucountd: $(SERVICE_OBJS) $(PROTOCOL_OBJS) $(ENGINE_OBJS) $(GPU_OBJS) build/cuda.stamp
	$(LINK_WITH_GPU) $(filter %.o,$^) -lm -o $@

all: build/gpucountd

install: install-service
install-service: build/gpucountd installdirs
	$(INSTALL_PROGRAM) $< '$(DESTDIR)$(pkglibdir)/gpucountd'

uninstall: uninstall-service
uninstall-service:
	rm -f '$(DESTDIR)$(pkglibdir)/gpucountd'

include test/engine/build.mk
include test/fuzz/build.mk
include test/neighbor/build.mk

.PHONY: install-service uninstall-service FORCE
-include $(shell find build -name '*.d' 2>/dev/null)

endif
