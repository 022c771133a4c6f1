/*
 * Packs columns into a key of one or more 64-bit words, such that keys order as their SortKeys ask.
 *
 * A column takes the bits that its range needs, for its "code": the distance from its first value in order. If it
 * has NULLs it takes one more bit above them, and a NULL's code is 0. The last column lies lowest, in word 0;
 * higher words are more significant, and no code straddles two.
 */
#ifndef GPUCOUNT_ENGINE_KEY_LAYOUT_H
#define GPUCOUNT_ENGINE_KEY_LAYOUT_H

#include "program/program.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct SortKey {
	uint32_t column;
	uint16_t descending;
	uint16_t nulls_first;
} SortKey;

typedef struct KeyField {
	SortKey key;
	ValueRange range;

	/* Set by pack_key(). */
	int64_t origin;     /* the value whose code is 0 */
	uint64_t code_mask; /* 0 when all values share a code */
	uint16_t code_word;
	uint16_t flag_word; /* of the bit for NULL; with nulls_first, it is set on values instead */
	uint8_t code_shift;
	uint8_t flag_shift;
} KeyField;

typedef struct KeyLayout {
	KeyField *fields;
	int columns;
	int words;
	/* Of a one-word layout: no key is greater, and the last column takes this many low bits. */
	uint64_t max_key;
	int value_bits;
} KeyLayout;

/* Places the fields, which stay the caller's. Without any, every key is 0. */
KeyLayout pack_key(KeyField *fields, int columns);
int key_word_bits(const KeyLayout *layout, int word);

HOST_DEVICE uint64_t low_bits_mask(int bits)
{
	return bits >= 64 ? UINT64_MAX : (UINT64_C(1) << bits) - 1;
}

static inline int bits_needed(uint64_t greatest)
{
	return greatest ? 64 - __builtin_clzll(greatest) : 0;
}

HOST_DEVICE uint64_t field_code(const KeyField *field, int64_t value)
{
	uint64_t distance = (uint64_t)value - (uint64_t)field->origin;

	return (field->key.descending ? 0 - distance : distance) & field->code_mask;
}

HOST_DEVICE bool field_has_bits_in(const KeyField *field, int word)
{
	return (field->code_mask && field->code_word == word) || (field->range.has_nulls && field->flag_word == word);
}

/* What one column adds to one word of a key. */
HOST_DEVICE uint64_t field_encode(const KeyField *field, int word, int64_t value, bool is_null)
{
	uint64_t bits = 0;

	if (field->code_word == word && !is_null)
		bits = field_code(field, value) << field->code_shift;
	if (field->range.has_nulls && field->flag_word == word && is_null != (field->key.nulls_first != 0))
		bits |= UINT64_C(1) << field->flag_shift;
	return bits;
}

/* The words of one key, wherever they lie: word w is at words[w * stride]. */
typedef struct KeyRef {
	const uint64_t *words;
	size_t stride;
} KeyRef;

HOST_DEVICE uint64_t key_word(KeyRef key, int word)
{
	return key.words[word * key.stride];
}

HOST_DEVICE bool field_is_null(const KeyField *field, KeyRef key)
{
	return field->range.has_nulls &&
	       ((key_word(key, field->flag_word) >> field->flag_shift) & 1) != (field->key.nulls_first != 0);
}

HOST_DEVICE int64_t field_value(const KeyField *field, KeyRef key)
{
	uint64_t code = (key_word(key, field->code_word) >> field->code_shift) & field->code_mask;

	return (int64_t)((uint64_t)field->origin + (field->key.descending ? 0 - code : code));
}

/* The last field, whose values a summary is of. */
static inline KeyField *value_field(const KeyLayout *layout)
{
	return &layout->fields[layout->columns - 1];
}

HOST_DEVICE bool keys_are_equal(KeyRef a, KeyRef b, int words)
{
	for (int word = 0; word < words; word++)
		if (key_word(a, word) != key_word(b, word))
			return false;
	return true;
}

/* Its top bits are the good ones. */
HOST_DEVICE uint64_t hash_word(uint64_t word)
{
	word *= UINT64_C(0x9E3779B97F4A7C15);
	return (word ^ (word >> 32)) * UINT64_C(0xD6E8FEB86659FD93);
}

HOST_DEVICE uint64_t hash_key(KeyRef key, int words)
{
	uint64_t hash = 0;

	for (int word = 0; word < words; word++)
		hash = hash_word((hash ^ hash >> 29) + key_word(key, word));
	return hash;
}

/*
 * A top n needs no sort of all rows. A "prefix" is a key's 64 most significant bits, and no row among the first n
 * has a greater one than the nth of a sample does.
 */
typedef struct TopSample {
	uint32_t rows; /* 0 when n is too near the number of rows */
	int words;
	int spare_bits; /* in the most significant word */
	int next_word_bits;
} TopSample;

TopSample top_sample_for(const KeyLayout *layout, uint32_t rows, uint32_t wanted);

HOST_DEVICE uint64_t key_prefix(const TopSample *sample, KeyRef key)
{
	uint64_t top = key_word(key, sample->words - 1);

	if (sample->words == 1 || sample->spare_bits == 0)
		return top;
	/* The top word was begun because a field did not fit, so the two together have over 64 bits. */
	return top << sample->spare_bits |
	       key_word(key, sample->words - 2) >> (sample->next_word_bits - sample->spare_bits);
}

#ifdef __cplusplus
}
#endif

#endif
