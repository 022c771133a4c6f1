/* See mapped_file.h. */
#include "dictionary/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/merge/spill.h"

size_t mapped_file_next_size(const MappedFile *file, size_t needed)
{
	size_t page = getpagesize();

	return (needed + file->bytes / 8 + page - 1) / page * page;
}

void mapped_file_close(MappedFile *file)
{
	if (file->memory)
		munmap(file->memory, file->bytes);
	if (file->descriptor >= 0)
		close(file->descriptor);
	*file = mapped_file_of_nothing(file->is_private);
}

/* The space is taken at once: to run out of it while touching a page would be a SIGBUS. */
static bool extend(MappedFile *file, size_t bytes)
{
	int flags = file->descriptor >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
	void *memory;

	if (file->descriptor >= 0 &&
	    (errno = posix_fallocate(file->descriptor, (off_t)file->bytes, (off_t)(bytes - file->bytes))) != 0)
		return false;
	memory = file->memory ? mremap(file->memory, file->bytes, bytes, MREMAP_MAYMOVE)
	                      : mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, file->descriptor, 0);
	if (memory == MAP_FAILED)
		return false;
	file->memory = memory;
	file->bytes = bytes;
	return true;
}

static bool move_to_disk(MappedFile *file, size_t bytes)
{
	MappedFile moved = {.descriptor = create_temporary_file(TEMPORARY_DIRECTORY), .is_on_disk = true};
	bool copied = moved.descriptor >= 0 && extend(&moved, bytes);
	ssize_t written = 0;
	int reason;

	for (size_t done = 0; copied && done < file->bytes; done += written)
		copied = (written = pwrite(moved.descriptor, file->memory + done, file->bytes - done, (off_t)done)) > 0;
	reason = errno;
	mapped_file_close(copied ? file : &moved);
	if (copied)
		*file = moved;
	errno = reason;
	return copied;
}

EngineStatus mapped_file_grow(MappedFile *file, EngineCall *call, size_t bytes, bool to_disk, uint64_t disk_limit)
{
	if (to_disk || file->is_on_disk) {
		if (bytes > disk_limit)
			return ENGINE_SPILL_LIMIT;
		if (file->is_on_disk ? extend(file, bytes) : move_to_disk(file, bytes))
			return ENGINE_OK;
		snprintf(call->error, sizeof(call->error), "Could not write a file in \"%s\": %m.", TEMPORARY_DIRECTORY);
		return ENGINE_SPILL_FAILED;
	}
	if (file->descriptor < 0 && !file->is_private)
		file->descriptor = memfd_create("gpucount dictionary", MFD_CLOEXEC);
	if ((file->descriptor >= 0 || file->is_private) && extend(file, bytes))
		return ENGINE_OK;
	snprintf(call->error, sizeof(call->error), "Could not map %zu bytes for a dictionary: %m.", bytes);
	return ENGINE_OUT_OF_MEMORY;
}
