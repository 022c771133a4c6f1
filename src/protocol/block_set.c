/* Set operations a word at a time, with a short cut for a full chunk. */
#include "protocol/block_set.h"

#include <string.h>

void block_set_fill(BlockSet *set, uint32_t blocks)
{
	uint32_t whole_words = blocks / 64;

	memset(set->words, 0xFF, whole_words * sizeof(uint64_t));
	memset(set->words + whole_words, 0, (BLOCK_SET_WORDS - whole_words) * sizeof(uint64_t));
	if (blocks % 64)
		set->words[whole_words] = (UINT64_C(1) << (blocks % 64)) - 1;
}

void block_set_intersect(BlockSet *set, const BlockSet *other)
{
	for (int word = 0; word < BLOCK_SET_WORDS; word++)
		set->words[word] &= other->words[word];
}

void block_set_unite(BlockSet *set, const BlockSet *other)
{
	for (int word = 0; word < BLOCK_SET_WORDS; word++)
		set->words[word] |= other->words[word];
}

void block_set_subtract(BlockSet *set, const BlockSet *other)
{
	for (int word = 0; word < BLOCK_SET_WORDS; word++)
		set->words[word] &= ~other->words[word];
}

/* How many leading words can be passed over as full. A whole chunk is the usual case, and memcmp() is fast. */
static uint32_t full_words(const BlockSet *set)
{
	const uint64_t *words = set->words;

	return words[0] == UINT64_MAX && memcmp(words, words + 1, (BLOCK_SET_WORDS - 2) * sizeof(uint64_t)) == 0
	           ? BLOCK_SET_WORDS - 1
	           : 0;
}

uint32_t block_set_size(const BlockSet *set)
{
	uint32_t full = full_words(set);
	uint32_t size = 64 * full;

	for (uint32_t word = full; word < BLOCK_SET_WORDS; word++)
		if (set->words[word]) /* without a flag for the processor, counting bits is a function call */
			size += set->words[word] == UINT64_MAX ? 64 : __builtin_popcountll(set->words[word]);
	return size;
}

uint32_t block_set_next(const BlockSet *set, uint32_t from, bool member)
{
	uint64_t wanted = UINT64_MAX << (from % 64);

	for (uint32_t word = from == 0 && !member ? full_words(set) : from / 64; word < BLOCK_SET_WORDS;
	     word++, wanted = UINT64_MAX) {
		uint64_t found = (member ? set->words[word] : ~set->words[word]) & wanted;

		if (found) {
			uint32_t block = word * 64 + __builtin_ctzll(found);

			return block < CHUNK_BLOCKS ? block : CHUNK_BLOCKS;
		}
	}
	return CHUNK_BLOCKS;
}
