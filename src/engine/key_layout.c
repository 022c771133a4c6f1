#include "engine/key_layout.h"

#include <string.h>

/* Gives a field the lowest free bits, in a new word if they do not fit the current one. */
static void place(KeyLayout *layout, int bits, uint8_t *word, uint8_t *shift)
{
	if (layout->word_bits[layout->words - 1] + bits > 64)
		layout->words++;
	*word = layout->words - 1;
	*shift = bits ? layout->word_bits[*word] : 0;
	layout->word_bits[*word] += bits;
}

static void add_field(KeyLayout *layout, KeyField *field, const TupleColumn *column, ValueRange range)
{
	uint64_t span;

	if (column->presence_only || range.min > range.max)
		range.min = range.max = 0;
	span = (uint64_t)range.max - (uint64_t)range.min;

	field->input = column->input;
	field->descending = column->descending != 0;
	field->nulls_first = column->nulls_first != 0;
	field->has_nulls = range.has_nulls;
	field->origin = field->descending ? range.max : range.min;
	field->code_mask = low_bits_mask(bits_needed(span));
	place(layout, bits_needed(span), &field->code_word, &field->code_shift);
	if (field->has_nulls)
		place(layout, 1, &field->flag_word, &field->flag_shift);

	if (field->has_nulls && !field->nulls_first)
		layout->max_key |= field_encode(field, 0, 0, true);
	else
		layout->max_key |= field_encode(field, 0, field->descending ? range.min : range.max, false);
}

KeyLayout key_layout_for(const CountRequest *request, const Input *input)
{
	KeyLayout layout = {.columns = request->columns, .words = 1};

	for (int c = request->columns - 1; c >= 0; c--) {
		add_field(&layout, &layout.fields[c], &request->tuple[c], input_range(input, request->tuple[c].input));
		if (c == request->columns - 1)
			memcpy(layout.value_bits, layout.word_bits, sizeof(layout.value_bits));
	}
	return layout;
}

KeyLayout presence_layout_for(const CountRequest *request, const Input *input)
{
	CountRequest presence = *request;

	presence.tuple[presence.columns - 1].presence_only = true;
	return key_layout_for(&presence, input);
}
