/*
 * Packs a tuple into a key of one or more 64-bit words, such that keys order as the request orders tuples.
 *
 * A column takes the bits that its range needs, for its "code": the distance from its first value in order. If it
 * has NULLs it takes one more bit above them, and a NULL's code is 0. The last column lies lowest, in word 0;
 * higher words are more significant, and no field straddles two.
 */
#ifndef GPUCOUNT_ENGINE_KEY_LAYOUT_H
#define GPUCOUNT_ENGINE_KEY_LAYOUT_H

#include "engine/engine.h"

#ifdef __cplusplus
extern "C" {
#endif

#define MAX_KEY_WORDS (2 * MAX_TUPLE_COLUMNS)

typedef struct KeyField {
	int64_t origin;     /* the value whose code is 0 */
	uint64_t code_mask; /* 0 when all values share a code */
	uint8_t input;
	uint8_t descending;
	uint8_t code_word;
	uint8_t code_shift;
	uint8_t has_nulls;
	uint8_t nulls_first; /* the flag bit is then set on values, not on NULLs */
	uint8_t flag_word;
	uint8_t flag_shift;
} KeyField;

typedef struct KeyLayout {
	KeyField fields[MAX_TUPLE_COLUMNS];
	uint64_t max_key; /* no key of a one-word layout is greater */
	uint8_t columns;
	uint8_t words;
	uint8_t word_bits[MAX_KEY_WORDS];
	uint8_t value_bits[MAX_KEY_WORDS]; /* the low bits that belong to the last column; the rest is the group */
} KeyLayout;

KeyLayout key_layout_for(const CountRequest *request, const Input *input);
/* Of the group and whether the value is NULL, for STRATEGY_TOTALS. */
KeyLayout presence_layout_for(const CountRequest *request, const Input *input);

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

	return (field->descending ? 0 - distance : distance) & field->code_mask;
}

/* What one column adds to one word of a key. */
HOST_DEVICE uint64_t field_encode(const KeyField *field, int word, int64_t value, bool is_null)
{
	uint64_t bits = 0;

	if (field->code_word == word && !is_null)
		bits = field_code(field, value) << field->code_shift;
	if (field->has_nulls && field->flag_word == word && is_null != (field->nulls_first != 0))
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
	return field->has_nulls && ((key_word(key, field->flag_word) >> field->flag_shift) & 1) != field->nulls_first;
}

HOST_DEVICE uint64_t field_stored_code(const KeyField *field, KeyRef key)
{
	return (key_word(key, field->code_word) >> field->code_shift) & field->code_mask;
}

HOST_DEVICE int64_t field_value(const KeyField *field, KeyRef key)
{
	uint64_t code = field_stored_code(field, key);

	return (int64_t)((uint64_t)field->origin + (field->descending ? 0 - code : code));
}

/* A field that takes all of word 0 of input 0, such as a bin's edge. */
HOST_DEVICE KeyField whole_word_field(int64_t origin)
{
	KeyField field = {origin, UINT64_MAX, 0, 0, 0, 0, 0, 0, 0, 0};

	return field;
}

HOST_DEVICE const KeyField *value_field(const KeyLayout *layout)
{
	return &layout->fields[layout->columns - 1];
}

HOST_DEVICE bool key_passes_filter(const KeyLayout *layout, const ValueFilter *filter, KeyRef key)
{
	const KeyField *field = value_field(layout);

	return !filter->active || (!field_is_null(field, key) && filter_keeps(filter, field_value(field, key)));
}

HOST_DEVICE bool keys_share_group(const KeyLayout *layout, KeyRef a, KeyRef b)
{
	for (int word = 0; word < layout->words; word++)
		if ((key_word(a, word) ^ key_word(b, word)) & ~low_bits_mask(layout->value_bits[word]))
			return false;
	return true;
}

/* The NULL mask of a result row, or one of its tuple cells. A NULL's cell is 0. */
HOST_DEVICE int64_t key_cell(const KeyLayout *layout, KeyRef key, int cell)
{
	int64_t nulls = 0;

	if (cell != RESULT_NULLS_CELL) {
		const KeyField *field = &layout->fields[cell - RESULT_TUPLE_CELL];

		return field_is_null(field, key) ? 0 : field_value(field, key);
	}
	for (int column = 0; column < layout->columns; column++)
		nulls |= (int64_t)field_is_null(&layout->fields[column], key) << column;
	return nulls;
}

HOST_DEVICE void key_decode(const KeyLayout *layout, KeyRef key, int64_t *row)
{
	for (int cell = 0; cell < RESULT_TUPLE_CELL + layout->columns; cell++)
		row[cell] = key_cell(layout, key, cell);
}

#ifdef __cplusplus
}
#endif

#endif
