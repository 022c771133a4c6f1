/* See mapped_file.h. */
#include "dictionary/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mman.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/merge/spill.h"

/* Look-ups land at random, so with small pages they wait mostly for address translation. */
#define HUGE_PAGE_BYTES ((size_t)2 << 20)
#define LEAST_BYTES_IN_HUGE_PAGES (4 * HUGE_PAGE_BYTES)
/* Linux 6.1 has it, and an older one refuses it. */
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

static size_t round_up(size_t bytes, size_t unit)
{
	return (bytes + unit - 1) / unit * unit;
}

size_t mapped_file_next_size(const MappedFile *file, size_t needed)
{
	return round_up(needed + file->bytes / 8,
	                needed < LEAST_BYTES_IN_HUGE_PAGES ? (size_t)getpagesize() : HUGE_PAGE_BYTES);
}

/* Addresses that start at a huge page's boundary, to be mapped over. */
static char *reserve_addresses(size_t bytes)
{
	char *room = mmap(NULL, bytes + HUGE_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t before = round_up((uintptr_t)room, HUGE_PAGE_BYTES) - (uintptr_t)room;

	if (room == MAP_FAILED)
		return room;
	if (before > 0)
		munmap(room, before);
	munmap(room + before + round_up(bytes, getpagesize()), HUGE_PAGE_BYTES - before);
	return room + before;
}

bool mapped_file_map(MappedFile *file, int descriptor, size_t bytes, int protection)
{
	int flags = descriptor >= 0 || !file->is_private ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
	char *place = bytes < LEAST_BYTES_IN_HUGE_PAGES ? NULL : reserve_addresses(bytes);
	void *memory;

	if (place == MAP_FAILED)
		return false;
	memory = file->memory
	             ? mremap(file->memory, file->bytes, bytes, MREMAP_MAYMOVE | (place ? MREMAP_FIXED : 0), place)
	             : mmap(place, bytes, protection, flags | (place ? MAP_FIXED : 0), descriptor, 0);
	if (memory == MAP_FAILED) {
		if (place)
			munmap(place, bytes);
		return false;
	}
	file->memory = memory;
	file->bytes = bytes;
	return true;
}

void mapped_file_close(MappedFile *file)
{
	if (file->memory)
		munmap(file->memory, file->bytes);
	if (file->descriptor >= 0)
		close(file->descriptor);
	*file = mapped_file_of_nothing(file->is_private);
}

/* Shared memory has huge pages only on request, and only where there is a small page to start from. */
static void ask_for_huge_pages(const MappedFile *file, size_t old_bytes)
{
	size_t first = old_bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
	size_t end = file->bytes / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;

	if (file->is_on_disk || end < LEAST_BYTES_IN_HUGE_PAGES)
		return;
	first = old_bytes < LEAST_BYTES_IN_HUGE_PAGES ? 0 : first;
	for (size_t offset = first; offset < end; offset += HUGE_PAGE_BYTES)
		posix_fallocate(file->descriptor, (off_t)(offset + HUGE_PAGE_BYTES - 1), 1);
	madvise(file->memory + first, end - first, MADV_COLLAPSE);
}

/* The space is taken at once: to run out of it while touching a page would be a SIGBUS. */
static bool allocate_from(const MappedFile *file, size_t offset)
{
	do
		errno = posix_fallocate(file->descriptor, (off_t)offset, (off_t)(file->bytes - offset));
	while (errno == EINTR);
	return errno == 0;
}

static bool extend(MappedFile *file, size_t bytes)
{
	size_t old_bytes = file->bytes;

	if (!mapped_file_map(file, file->descriptor, bytes, PROT_READ | PROT_WRITE))
		return false;
	if (file->descriptor < 0)
		return true;
	ask_for_huge_pages(file, old_bytes);
	if (allocate_from(file, old_bytes))
		return true;
	old_bytes = round_up(old_bytes, getpagesize());
	munmap(file->memory + old_bytes, bytes - old_bytes);
	file->memory = old_bytes > 0 ? file->memory : NULL;
	file->bytes = old_bytes;
	return false;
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
