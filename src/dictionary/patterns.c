/* See patterns.h. */
#include "dictionary/patterns.h"

#include <string.h>

/* memmem() takes linear time, but prepares for longer than a search of this many bytes takes. */
#define SHORT_VALUE_BYTES 256

static const char *find_piece(const char *from, const char *end, Bytes piece)
{
	if (piece.length == 0 || end - from > SHORT_VALUE_BYTES)
		return memmem(from, end - from, piece.data, piece.length);
	for (; end - from >= piece.length && (from = memchr(from, *piece.data, end - from - piece.length + 1)); from++)
		if (from[piece.length - 1] == piece.data[piece.length - 1] && memcmp(from, piece.data, piece.length) == 0)
			return from;
	return NULL;
}

/* The earliest place for a piece leaves the most room for those after it. */
static bool value_matches(const Matching *matching, Bytes value)
{
	const char *end = value.data + value.length;
	const char *from = value.data;

	for (const char *packed = matching->pieces; from;) {
		Bytes piece = unpack_value(packed);
		bool is_first = packed == matching->pieces;

		packed += packed_bytes(piece.length);
		if (end - from < piece.length)
			return false;
		if (packed == matching->pieces_end)
			return piece.length == 0 || memcmp(end - piece.length, piece.data, piece.length) == 0;
		from = !is_first                                                          ? find_piece(from, end, piece)
		       : piece.length == 0 || memcmp(from, piece.data, piece.length) == 0 ? from
		                                                                          : NULL;
		from = from ? from + piece.length : NULL;
	}
	return false;
}

void match_pattern(void *context, uint32_t first, uint32_t end)
{
	const Matching *matching = context;

	for (uint32_t id = first; id < end; id++)
		matching->matches[id] = value_matches(matching, dictionary_value(matching->file, id));
}
