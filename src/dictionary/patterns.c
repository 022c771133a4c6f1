/* See patterns.h. */
#include "dictionary/patterns.h"

#include <string.h>

/* memmem() takes linear time, but prepares for longer than a search of this many bytes takes. */
#define SHORT_VALUE_BYTES 256

#define LANES 16

typedef char Lanes __attribute__((vector_size(LANES)));

static bool starts_at(const char *place, Bytes piece)
{
	return place[piece.length - 1] == piece.data[piece.length - 1] && memcmp(place, piece.data, piece.length) == 0;
}

/* Whether the piece's first and last bytes fit at any of the next LANES places. */
static bool may_start_near(const char *place, Bytes piece)
{
	Lanes firsts, lasts, both;
	uint64_t halves[2];

	memcpy(&firsts, place, LANES);
	memcpy(&lasts, place + piece.length - 1, LANES);
	both = (Lanes)((firsts == *piece.data) & (lasts == piece.data[piece.length - 1]));
	memcpy(halves, &both, LANES);
	return halves[0] | halves[1];
}

/* The last run of places overlaps the one before it, so that no read passes the value's end. */
static const char *find_piece(const char *from, const char *end, Bytes piece)
{
	ptrdiff_t places = end - from - piece.length + 1;

	if (piece.length == 0 || end - from > SHORT_VALUE_BYTES)
		return memmem(from, end - from, piece.data, piece.length);
	for (ptrdiff_t run = 0; run < places; run += LANES) {
		ptrdiff_t stop = run + LANES < places ? run + LANES : places;

		if (places >= LANES && !may_start_near(from + stop - LANES, piece))
			continue;
		for (ptrdiff_t place = run; place < stop; place++)
			if (from[place] == *piece.data && starts_at(from + place, piece))
				return from + place;
	}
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
