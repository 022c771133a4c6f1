/* Reads the list of columns, and gathers those of one table into one load. */
#include "postgres.h"

#include "storage/fd.h"
#include "utils/hsearch.h"

#include "prewarm/plan.h"

#define LINE_BYTES 128

typedef struct Draft {
	Load load;
	List *attnums;
} Draft;

/* Which columns may share a scan. It is hashed as bytes. */
typedef struct ScanKind {
	TableId table;
	int form;
} ScanKind;

typedef struct SharedScan {
	ScanKind kind;
	Draft *draft;
} SharedScan;

static bool take_number(char **text, uint64 most, char separator, uint64 *number)
{
	char *start = *text;

	*number = strtou64(start, text, 10);
	return *text > start && *number <= most && *(*text)++ == separator;
}

static ListedColumn *parse_line(char *line)
{
	ListedColumn *column;
	uint64 numbers[5];

	if (!take_number(&line, PG_UINT32_MAX, ' ', &numbers[0]) ||
	    !take_number(&line, PG_UINT32_MAX, ' ', &numbers[1]) ||
	    !take_number(&line, PG_INT16_MAX, ' ', &numbers[2]) ||
	    !take_number(&line, PG_UINT32_MAX, ' ', &numbers[3]) ||
	    !take_number(&line, PG_INT64_MAX, '\n', &numbers[4]) || numbers[0] == InvalidOid || numbers[3] == 0)
		return NULL;
	column = palloc(sizeof(ListedColumn));
	*column = (ListedColumn){{numbers[0], numbers[1]}, (int16)numbers[2], numbers[3], numbers[4]};
	return column;
}

List *read_column_list(void)
{
	FILE *file = AllocateFile(COLUMN_LIST_PATH, "r");
	char line[LINE_BYTES];
	List *columns = NIL;

	if (!file) {
		if (errno != ENOENT)
			ereport(LOG, errcode_for_file_access(), errmsg("could not read \"%s\": %m", COLUMN_LIST_PATH));
		return NIL;
	}
	while (fgets(line, sizeof(line), file)) {
		ListedColumn *column = parse_line(line);

		if (!column) {
			ereport(LOG, errmsg("\"%s\" is damaged from line %d on", COLUMN_LIST_PATH, list_length(columns) + 1),
			        errdetail("The columns that it listed there are cached by their next query."));
			break;
		}
		columns = lappend(columns, column);
	}
	FreeFile(file);
	return columns;
}

/*
 * A load needs twice its bytes while it runs. So the columns that fill half of the limit are sure to fit, and each
 * comes with the most used one of its table. The rest come one at a time, each in its turn.
 */
static List *draft_loads(List *columns, uint64 memory_limit)
{
	HASHCTL sizes = {.keysize = sizeof(ScanKind), .entrysize = sizeof(SharedScan), .hcxt = CurrentMemoryContext};
	HTAB *scans = hash_create("gpucount loads", 64, &sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	List *drafts = NIL;
	double bytes = 0;
	ListCell *cell;

	foreach (cell, columns) {
		const ListedColumn *column = lfirst(cell);
		ScanKind kind = {column->table,
		                 column->attnum == ROW_COUNT_ATTNUM ? -1 : column->attnum / PRESENCE_ATTNUMS};
		bool found;
		SharedScan *scan = hash_search(scans, &kind, HASH_ENTER, &found);

		bytes += (double)column->bytes;
		if (!found || 2 * bytes > (double)memory_limit || list_member_int(scan->draft->attnums, column->attnum)) {
			scan->draft = palloc(sizeof(Draft));
			*scan->draft = (Draft){{column->table, column->blocks}};
			drafts = lappend(drafts, scan->draft);
		}
		scan->draft->attnums = lappend_int(scan->draft->attnums, column->attnum);
		scan->draft->load.bytes += column->bytes;
	}
	return drafts;
}

dsm_segment *plan_warming(List *columns, uint64 memory_limit)
{
	List *drafts = draft_loads(columns, memory_limit);
	dsm_segment *segment = dsm_create(offsetof(WarmingPlan, loads) + list_length(drafts) * sizeof(Load) +
	                                      list_length(columns) * sizeof(int16),
	                                  0);
	WarmingPlan *plan = dsm_segment_address(segment);
	uint32 next_column = 0;
	ListCell *cell;

	*plan = (WarmingPlan){.load_count = list_length(drafts)};
	foreach (cell, drafts) {
		Draft *draft = lfirst(cell);

		draft->load.first_column = next_column;
		draft->load.columns = list_length(draft->attnums);
		for (int c = 0; c < list_length(draft->attnums); c++)
			planned_attnums(plan)[next_column++] = (int16)list_nth_int(draft->attnums, c);
		plan->loads[foreach_current_index(cell)] = draft->load;
		plan->blocks_total += draft->load.blocks;
	}
	return segment;
}
