/*
 * Memory that grows at its end, that other processes can map, and that can move to a temporary file when it
 * outgrows a limit. Failures leave their reason in errno.
 */
#ifndef GPUCOUNT_DICTIONARY_MAPPED_FILE_H
#define GPUCOUNT_DICTIONARY_MAPPED_FILE_H

#include "engine/engine.h"

typedef struct MappedFile {
	char *memory; /* growing may change it */
	size_t bytes;
	int descriptor; /* -1 while it is empty, or private and in memory */
	bool is_private;
	bool is_on_disk;
} MappedFile;

static inline MappedFile mapped_file_of_nothing(bool is_private)
{
	return (MappedFile){.descriptor = -1, .is_private = is_private};
}

/* What to grow to for at least that many bytes, so that it seldom has to. */
size_t mapped_file_next_size(const MappedFile *file, size_t needed);
/*
 * The new bytes are zeros. With `to_disk` the contents move to an unlinked file first, and stay there; those who
 * have the old memory mapped keep it as it was. `disk_limit` bounds a file on disk.
 */
EngineStatus mapped_file_grow(MappedFile *file, EngineCall *call, size_t bytes, bool to_disk, uint64_t disk_limit);
/* Maps that much of a file, or more of the one that it has mapped, keeping the pages that were touched. */
bool mapped_file_map(MappedFile *file, int descriptor, size_t bytes, int protection);
void mapped_file_close(MappedFile *file);

#endif
