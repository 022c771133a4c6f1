/*
 * Gives each distinct string of bytes an id, counting from 0. Ids never change, and say nothing about SQL's order
 * or equality.
 *
 * One thread at a time adds values, while any number of processes look them up without a lock, each in a mapping of
 * the file as it was when it last asked. Nothing in the file is overwritten but empty places and the header, so an
 * old mapping can only miss a value.
 */
#ifndef GPUCOUNT_DICTIONARY_DICTIONARY_H
#define GPUCOUNT_DICTIONARY_DICTIONARY_H

#include "dictionary/mapped_file.h"

#define MAX_DICTIONARY_VALUES 250000000
#define MAX_DICTIONARY_BYTES ((uint64_t)120 << 30)
#define NO_ID UINT32_MAX

typedef struct Bytes {
	const char *data;
	uint32_t length;
} Bytes;

/* The most values in one look-up. Their cache misses overlap. */
#define LOOK_UP_GROUP 64

/* These read any mapping of the file, even an empty one. */
void dictionary_find(const MappedFile *file, const Bytes *values, uint32_t count, uint32_t *ids);
/* The id must have been there when the mapping was made. */
Bytes dictionary_value(const MappedFile *file, uint32_t id);

/* A random number that no other dictionary has; 0 while it is empty. */
uint64_t dictionary_identity(const MappedFile *file);

/* Values on their way into a dictionary are packed: each is its uint32_t length and its bytes, padded to four. */
static inline size_t packed_bytes(uint32_t length)
{
	return sizeof(uint32_t) + (((size_t)length + 3) & ~(size_t)3);
}

static inline Bytes unpack_value(const char *packed)
{
	return (Bytes){packed + sizeof(uint32_t), *(const uint32_t *)packed};
}

/* How many there are; -1 if the last one is cut short. */
int64_t count_packed(const void *packed, size_t bytes);

typedef struct DictionaryWriter {
	MappedFile file;
	uint32_t count;
	uint32_t room;        /* how many values its index and its list of entries take as they are */
	uint64_t used_bytes;  /* of the file */
	uint64_t value_bytes; /* of those: the values, with what each needs beside it */
} DictionaryWriter;

/* The owner's way of growing the file to that size. */
typedef struct FileGrowth {
	EngineStatus (*grow)(void *owner, EngineCall *call, size_t bytes);
	void *owner;
} FileGrowth;

/* Writes an id for each value. After a failure the dictionary is whole, and has some of them. */
EngineStatus dictionary_add(DictionaryWriter *writer, EngineCall *call, FileGrowth growth, const void *packed,
                            size_t bytes, uint32_t *ids);

#endif
