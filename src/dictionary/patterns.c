/* See patterns.h. */
#include "dictionary/patterns.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define MOST_THREADS 32
#define VALUES_PER_SHARE 16384
/* memmem() takes linear time, but prepares for longer than a search of this many bytes takes. */
#define SHORT_VALUE_BYTES 256

typedef struct Matching {
	const MappedFile *file;
	const char *pieces;
	const char *pieces_end;
	uint8_t *matches;
	uint32_t count;
	_Atomic uint64_t next;
} Matching;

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

/* False when none is left. */
static bool match_share(Matching *matching)
{
	uint64_t first = atomic_fetch_add(&matching->next, VALUES_PER_SHARE);

	for (uint64_t id = first; id < first + VALUES_PER_SHARE && id < matching->count; id++)
		matching->matches[id] = value_matches(matching, dictionary_value(matching->file, (uint32_t)id));
	return first < matching->count;
}

static void *match_shares(void *matching)
{
	while (match_share(matching))
		;
	return NULL;
}

bool match_pattern(const MappedFile *file, EngineCall *call, uint32_t count, const void *pieces, size_t bytes,
                   int threads, uint8_t *matches)
{
	Matching matching = {file, pieces, (const char *)pieces + bytes, matches, count};
	pthread_t helpers[MOST_THREADS];
	bool is_cancelled = false;
	int started = 0;

	while (started + 1 < threads && started < MOST_THREADS && (started + 1) * VALUES_PER_SHARE < (int)count &&
	       pthread_create(&helpers[started], NULL, match_shares, &matching) == 0)
		started++;
	while (!is_cancelled && match_share(&matching))
		is_cancelled = call_is_cancelled(call);
	matching.next = count;
	while (started > 0)
		pthread_join(helpers[--started], NULL);
	return !is_cancelled;
}
