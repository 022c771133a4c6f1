#!/usr/bin/env bash
# What .ci/run and .ci/release both start with. They source it from the top of the checkout.

export WERROR=1 CUDA_ARCH=90 PATH=$PATH:/usr/local/cuda/bin
# Tests may share the cores with compilers here.
export PG_TEST_TIMEOUT_DEFAULT=300

for tool in nvcc micromamba; do
	command -v $tool || {
		echo "$tool is needed, and is not on PATH" >&2
		exit 1
	}
done

# The tests run as nobody, who must be able to read what is installed here.
scratch=$(mktemp -d /tmp/gpucount-ci.XXXXXX)
chmod a+rx "$scratch"
trap 'rm -rf "$scratch"' EXIT

step() {
	printf '\n=== %s (at %d s)\n' "$1" $SECONDS
}

# Usage: with_postgres MAJOR COMMAND...
with_postgres() {
	local prefix=$scratch/pg$1
	[ -d "$prefix" ] || .ci/conda-postgres "$1" "$prefix"
	# conda-forge leaves out the TAP modules; Debian's can drive a newer server.
	PERL5LIB=$(dirname "$(pg_config --pgxs)")/../test/perl PG_CONFIG=$prefix/bin/pg_config "${@:2}"
}
