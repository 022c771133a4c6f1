/* What backends and the follower tell the service of the WAL. All positions in it are boundaries of records. */
#ifndef GPUCOUNT_PROTOCOL_WAL_MARKS_H
#define GPUCOUNT_PROTOCOL_WAL_MARKS_H

#include <stdbool.h>
#include <stdint.h>

#include "protocol/reader.h"

typedef enum MarkKind {
	MARK_BLOCK,
	MARK_TO_END,     /* that block and all after it: the file was truncated or created */
	MARK_EVERYTHING, /* all blocks of all files: a database was copied or dropped, or the WAL could not be read */
} MarkKind;

/* Says that a record may have changed rows. A file is known by its database and number, in any tablespace. */
typedef struct WalMark {
	uint64_t lsn; /* the record's end */
	uint32_t database;
	uint32_t file;
	uint32_t block;
	uint32_t kind;
} WalMark;

/* The marks of all records between two positions. */
typedef struct WalMarks {
	uint64_t from;
	uint64_t to;
	uint64_t count;
	WalMark marks[];
} WalMarks;

static inline size_t wal_marks_bytes(size_t count)
{
	return sizeof(WalMarks) + count * sizeof(WalMark);
}

/* Takes a WalMarks. False if the body ends too soon or makes no sense. */
bool wal_marks_are_valid(Reader *reader);

#endif
