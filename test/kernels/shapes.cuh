/* The benchmark's distributions, as functions of the row number. */
#pragma once

#include "bench.cuh"

enum Shape {
	SKEWED,
	SMALL,
	DENSE,
	SCATTERED,
	UNIQUE,
	SORTED,
	SORTED_RUNS,
	CONSTANT,
	ZIPF,
	ZIPF_SCATTERED,
	MULTIPLES,
	HUGE_AMONG_TINY,
	UNLIKE_TAIL,
	TEN_THOUSAND,
	TEN_MILLION,
	SHAPE_COUNT
};

constexpr const char *SHAPE_NAMES[SHAPE_COUNT] = {
    "ten values among 90% zeros",
    "1,000 dense values",
    "a million dense values",
    "a million scattered values",
    "nearly all distinct",
    "sorted, all distinct",
    "sorted, a million scattered values",
    "constant",
    "Zipf over a million dense values",
    "Zipf over a million scattered values",
    "multiples of 2^16",
    "one huge group among tiny ones",
    "tail unlike its head",
    "10,000 scattered values",
    "ten million scattered values",
};

__device__ inline uint64_t scramble(uint64_t bits)
{
	bits = (bits + 1) * UINT64_C(0xA0761D6478BD642F);
	bits = (bits ^ bits >> 32) * UINT64_C(0xE7037ED1A0B428DB);
	bits = (bits ^ bits >> 29) * UINT64_C(0x8EBC6AF09C88C6E3);
	return bits ^ bits >> 32;
}

/* Narrowed to 32 bits by the caller where it wants that. */
__device__ inline uint64_t value_at(Shape shape, uint64_t row, uint64_t rows, int value_bits)
{
	uint64_t random = scramble(row);
	/* Each rank's chance is about 1 / rank. */
	auto zipf = [=] { return uint64_t(exp(double(random >> 11) * 0x1p-53 * log(1e6))); };

	switch (shape) {
	case SKEWED:
		return random % 10 ? 0 : (random / 10 % 10 + 1) * 99991;
	case SMALL:
		return random % 1000;
	case DENSE:
		return random % 1000000;
	case SCATTERED:
		return scramble(random % 1000000);
	case SORTED:
		return row;
	case SORTED_RUNS:
		return row * 1000000 / rows << (value_bits - 21);
	case CONSTANT:
		return 7;
	case ZIPF:
		return zipf();
	case ZIPF_SCATTERED:
		return scramble(zipf());
	case MULTIPLES:
		return random % 65536 << 16;
	case HUGE_AMONG_TINY:
		return random % 2 ? 12345 : scramble(random);
	case UNLIKE_TAIL:
		return row < rows - rows / 10 ? random % 10 : random;
	case TEN_THOUSAND:
		return scramble(random % 10000);
	case TEN_MILLION:
		return scramble(random % 10000000);
	default:
		return random;
	}
}
