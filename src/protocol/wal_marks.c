/* Checks a list of marks before the service looks inside it. */
#include "protocol/wal_marks.h"

bool wal_marks_are_valid(Reader *reader)
{
	const WalMarks *list = reader_take(reader, 1, sizeof(WalMarks));

	if (!list || !reader_take(reader, list->count, sizeof(WalMark)))
		return false;
	for (const WalMark *mark = list->marks; mark < list->marks + list->count; mark++)
		if (mark->lsn <= list->from || mark->lsn > list->to || mark->kind > MARK_EVERYTHING)
			return false;
	return list->from > 0 && list->from < list->to;
}
