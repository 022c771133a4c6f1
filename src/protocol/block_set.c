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

uint32_t block_set_size(const BlockSet *set)
{
	uint32_t size = 0;

	/* Full words are the usual case, and a portable build has no popcount instruction. */
	for (int word = 0; word < BLOCK_SET_WORDS; word++)
		size += set->words[word] == UINT64_MAX ? 64 : set->words[word] ? __builtin_popcountll(set->words[word]) : 0;
	return size;
}

uint32_t block_set_next(const BlockSet *set, uint32_t from, bool member)
{
	uint64_t wanted = UINT64_MAX << (from % 64);

	for (uint32_t word = from / 64; word < BLOCK_SET_WORDS; word++, wanted = UINT64_MAX) {
		uint64_t found = (member ? set->words[word] : ~set->words[word]) & wanted;

		if (found) {
			uint32_t block = word * 64 + __builtin_ctzll(found);

			return block < CHUNK_BLOCKS ? block : CHUNK_BLOCKS;
		}
	}
	return CHUNK_BLOCKS;
}
