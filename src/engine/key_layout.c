/* Works out on the host where each column's bits lie, so that encoding a row takes only shifts and masks. */
#include "engine/key_layout.h"

/* Gives a field the lowest free bits, in a new word if they do not fit the current one. */
static void place(KeyLayout *layout, int *used, int bits, uint16_t *word, uint8_t *shift)
{
	if (*used + bits > 64) {
		layout->words++;
		*used = 0;
	}
	*word = layout->words - 1;
	*shift = bits ? *used : 0;
	*used += bits;
}

KeyLayout pack_key(KeyField *fields, int columns)
{
	KeyLayout layout = {fields, columns, .words = 1};
	int used = 0;

	for (int c = columns - 1; c >= 0; c--) {
		KeyField *field = &fields[c];
		ValueRange range = field->range.min <= field->range.max ? field->range : (ValueRange){0};
		int bits = bits_needed((uint64_t)range.max - (uint64_t)range.min);

		field->origin = field->key.descending ? range.max : range.min;
		field->code_mask = low_bits_mask(bits);
		place(&layout, &used, bits, &field->code_word, &field->code_shift);
		place(&layout, &used, field->range.has_nulls != 0, &field->flag_word, &field->flag_shift);
		if (field->range.has_nulls && !field->key.nulls_first)
			layout.max_key |= field_encode(field, 0, 0, true);
		else
			layout.max_key |= field_encode(field, 0, field->key.descending ? range.min : range.max, false);
		if (c == columns - 1)
			layout.value_bits = used;
	}
	return layout;
}

int key_word_bits(const KeyLayout *layout, int word)
{
	int bits = 0;

	for (int c = 0; c < layout->columns; c++) {
		const KeyField *field = &layout->fields[c];

		bits += field->code_word == word ? bits_needed(field->code_mask) : 0;
		bits += field->flag_word == word && field->range.has_nulls;
	}
	return bits;
}

/* About the geometric mean of the two, so that as many rows are left as were sampled. */
TopSample top_sample_for(const KeyLayout *layout, uint32_t rows, uint32_t wanted)
{
	TopSample sample = {0, layout->words, 64 - key_word_bits(layout, layout->words - 1),
	                    key_word_bits(layout, layout->words - 2)};

	if (wanted > 0 && wanted < rows / 64)
		sample.rows = 1U << (bits_needed(rows) + bits_needed(wanted)) / 2;
	return sample;
}
