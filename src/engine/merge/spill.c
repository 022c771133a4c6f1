/* Bytes stay in host memory while they are few, so that only a large job needs a file. */
#include "engine/merge/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Jobs with few distinct tuples never touch the disk. */
#define TAIL_BYTES ((size_t)1 << 20)

void spill_init(Spill *spill, const EngineMemory *memory)
{
	*spill = (Spill){TEMPORARY_DIRECTORY, UINT64_MAX, TAIL_BYTES, memory, .file = -1};
}

void spill_close(Spill *spill)
{
	if (spill->file >= 0)
		close(spill->file);
	spill_free(spill, spill->tail);
	spill_init(spill, spill->memory);
}

void *spill_allocate(Spill *spill, size_t bytes)
{
	void *memory = spill->status == ENGINE_OK ? spill->memory->allocate(spill->memory->context, bytes) : NULL;

	if (!memory && spill->status == ENGINE_OK)
		spill->status = ENGINE_OUT_OF_MEMORY;
	return memory;
}

void spill_free(Spill *spill, void *memory)
{
	if (memory)
		spill->memory->release(spill->memory->context, memory);
}

bool spill_should_stop(Spill *spill)
{
	if (spill->status == ENGINE_OK && call_is_cancelled(spill->call))
		spill->status = ENGINE_CANCELLED;
	return spill->status != ENGINE_OK;
}

static void fail(Spill *spill, const char *action)
{
	snprintf(spill->call->error, sizeof(spill->call->error), "Could not %s a file in \"%s\": %m.", action,
	         spill->directory);
	spill->status = ENGINE_SPILL_FAILED;
}

int create_temporary_file(const char *directory)
{
	char path[PATH_MAX];
	int file;

	/* The server makes the directory only when it needs it. It removes files of this prefix when it starts. */
	mkdir(directory, ACCESSPERMS);
	snprintf(path, sizeof(path), "%s/pgsql_tmp.gpucount.XXXXXX", directory);
	file = mkostemp(path, O_CLOEXEC);
	if (file >= 0)
		unlink(path);
	return file;
}

static void flush_tail(Spill *spill)
{
	if (spill_size(spill) > spill->file_limit)
		spill->status = ENGINE_SPILL_LIMIT;
	else if (spill->file < 0 && (spill->file = create_temporary_file(spill->directory)) < 0)
		fail(spill, "create");
	for (size_t done = 0; done < spill->tail_bytes && spill->status == ENGINE_OK;) {
		ssize_t written = write(spill->file, spill->tail + done, spill->tail_bytes - done);

		if (written > 0)
			done += written;
		else if (errno != EINTR)
			fail(spill, "write");
	}
	spill->file_bytes += spill->tail_bytes;
	spill->tail_bytes = 0;
	spill->call->strategies |= STRATEGY_BIT(STRATEGY_SPILL);
}

static size_t smaller(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

void spill_append(Spill *spill, const void *data, size_t bytes)
{
	if (!spill->tail)
		spill->tail = spill_allocate(spill, spill->tail_capacity);
	for (size_t done = 0; spill->tail && done < bytes && spill->status == ENGINE_OK;) {
		size_t piece = smaller(bytes - done, spill->tail_capacity - spill->tail_bytes);

		memcpy(spill->tail + spill->tail_bytes, (const char *)data + done, piece);
		spill->tail_bytes += piece;
		done += piece;
		if (done < bytes)
			flush_tail(spill);
	}
}

bool spill_read(Spill *spill, uint64_t offset, void *data, size_t bytes)
{
	size_t in_file = offset < spill->file_bytes ? smaller(bytes, spill->file_bytes - offset) : 0;

	for (size_t done = 0; done < in_file && spill->status == ENGINE_OK;) {
		ssize_t got = pread(spill->file, (char *)data + done, in_file - done, (off_t)(offset + done));

		if (got > 0)
			done += got;
		else if (got == 0 || errno != EINTR)
			fail(spill, "read");
	}
	if (spill->status != ENGINE_OK)
		return false;
	if (in_file < bytes)
		memcpy((char *)data + in_file, spill->tail + (offset + in_file - spill->file_bytes), bytes - in_file);
	return true;
}
