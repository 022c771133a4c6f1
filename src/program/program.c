/* A Program as bytes, and the checks that make one from a client safe to run. */
#include "program/program.h"

#include <string.h>

#define HEADER_BYTES offsetof(Program, instructions)
#define ARRAYS 8

typedef struct Array {
	const void **items;
	size_t bytes;
} Array;

#define ARRAY_OF(items, count) ((Array){(const void **)&(items), (size_t)(count) * sizeof(*(items))})

static void list_arrays(Program *program, Array arrays[ARRAYS])
{
	arrays[0] = ARRAY_OF(program->instructions, program->instruction_count);
	arrays[1] = ARRAY_OF(program->constants, program->constant_count);
	arrays[2] = ARRAY_OF(program->groupings, program->grouping_count);
	arrays[3] = ARRAY_OF(program->keys, program->key_count);
	arrays[4] = ARRAY_OF(program->aggregates, program->aggregate_count);
	arrays[5] = ARRAY_OF(program->maps, program->map_count);
	arrays[6] = ARRAY_OF(program->steps, program->step_count);
	arrays[7] = ARRAY_OF(program->tables, program->table_words);
}

size_t program_bytes(const Program *program)
{
	Array arrays[ARRAYS];
	size_t bytes = HEADER_BYTES;

	list_arrays((Program *)program, arrays);
	for (int a = 0; a < ARRAYS; a++)
		bytes += arrays[a].bytes;
	return bytes;
}

void program_write(const Program *program, void *bytes)
{
	char *next = mempcpy(bytes, program, HEADER_BYTES);
	Array arrays[ARRAYS];

	list_arrays((Program *)program, arrays);
	for (int a = 0; a < ARRAYS; a++)
		if (arrays[a].bytes > 0) {
			const void *items;

			memcpy(&items, arrays[a].items, sizeof(items));
			next = mempcpy(next, items, arrays[a].bytes);
		}
}

size_t program_read(Program *program, const void *bytes, size_t available)
{
	size_t taken = HEADER_BYTES;
	Array arrays[ARRAYS];

	if (available < HEADER_BYTES)
		return 0;
	*program = (Program){0};
	memcpy(program, bytes, HEADER_BYTES);
	if (available < program_bytes(program))
		return 0;
	list_arrays(program, arrays);
	for (int a = 0; a < ARRAYS; taken += arrays[a++].bytes)
		memcpy(arrays[a].items, &(const void *){(const char *)bytes + taken}, sizeof(void *));
	return taken;
}

static bool span_fits(Span span, uint32_t available, uint32_t most)
{
	return (uint64_t)span.first + span.count <= available && span.count <= most;
}

static bool keys_are_valid(const Program *program, Span keys, uint32_t columns)
{
	Code code = program_code(program);

	if (!span_fits(keys, program->key_count, MAX_KEYS))
		return false;
	for (uint32_t k = keys.first; k < keys.first + keys.count; k++)
		if (!expression_is_valid(&code, program->keys[k].value, columns))
			return false;
	return true;
}

static bool counts_last_key(const Program *program, const Grouping *grouping)
{
	const Aggregate *first =
	    grouping->aggregates.count > 0 ? &program->aggregates[grouping->aggregates.first] : NULL;

	return grouping->keys.count > 0 && grouping->order.count == 0 && first && first->kind == AGGREGATE_COUNT &&
	       first->argument.count == 0 && first->distinct_by.count == 0;
}

static bool aggregate_is_valid(const Program *program, const Aggregate *aggregate, uint32_t keys, uint32_t inputs)
{
	Code code = program_code(program);
	Span tuple = aggregate->distinct_by;

	return aggregate->kind < (tuple.count > 0 ? AGGREGATE_DISTINCT : AGGREGATE_KIND_COUNT) &&
	       keys_are_valid(program, tuple, inputs) && keys + tuple.count <= MAX_KEYS &&
	       expression_is_valid(&code, aggregate->argument, tuple.count > 0 ? keys + tuple.count : inputs);
}

static bool fractions_are_valid(const Program *program, const Grouping *grouping)
{
	Span fractions = grouping->fractions;

	if (!span_fits(fractions, program->constant_count, MAX_CONSTANTS))
		return false;
	for (uint32_t f = fractions.first; f < fractions.first + fractions.count; f++)
		if (program->constants[f] < (f > fractions.first ? program->constants[f - 1] : 0) ||
		    program->constants[f] > WHOLE_FRACTION)
			return false;
	return true;
}

/* The groupings before it are valid. */
static bool source_is_valid(const Program *program, const Grouping *grouping)
{
	return grouping->source == 0 || (grouping->source <= (uint64_t)(grouping - program->groupings) &&
	                                 !may_leave_out_rows(&program->groupings[grouping->source - 1]));
}

static bool grouping_is_valid(const Program *program, const Grouping *grouping, uint32_t columns)
{
	Code code = program_code(program);
	uint32_t outputs = grouping->keys.count + grouping->aggregates.count;
	uint32_t inputs;

	if (!source_is_valid(program, grouping))
		return false;
	inputs = grouping->source ? (uint32_t)result_columns(program, grouping->source - 1) : columns;
	if (!keys_are_valid(program, grouping->keys, inputs) ||
	    !span_fits(grouping->aggregates, program->aggregate_count, MAX_AGGREGATES) || outputs == 0)
		return false;
	for (uint32_t a = 0; a < grouping->aggregates.count; a++)
		if (!aggregate_is_valid(program, &program->aggregates[grouping->aggregates.first + a], grouping->keys.count,
		                        inputs))
			return false;
	return keys_are_valid(program, grouping->order, outputs) &&
	       expression_is_valid(&code, grouping->having, outputs) && fractions_are_valid(program, grouping) &&
	       (!may_leave_out_rows(grouping) || counts_last_key(program, grouping));
}

bool program_is_valid(const Program *program)
{
	Code code = program_code(program);
	Computation computation = program_computation(program);
	uint32_t columns = program->columns + computed_columns(&computation);

	if (program->step_count > (program->kind == PROGRAM_FINAL ? MAX_STEPS : 0) ||
	    program->table_words > MAX_TABLE_WORDS || !computation_is_valid(&computation, program->columns))
		return false;
	if (program->kind >= PROGRAM_KIND_COUNT || program->columns > MAX_INPUT_COLUMNS ||
	    program->weighted > (program->columns > 0) || program->instruction_count > MAX_INSTRUCTIONS ||
	    program->constant_count > MAX_CONSTANTS || program->map_count > MAX_ID_MAPS ||
	    program->grouping_count > (program->kind == PROGRAM_FINAL ? MAX_GROUPINGS : 0) || !code_is_valid(&code) ||
	    !expression_is_valid(&code, program->filter, program->columns) ||
	    !expression_is_valid(&code, program->computed_filter, columns))
		return false;
	for (uint32_t g = 0; g < program->grouping_count; g++)
		if (!grouping_is_valid(program, &program->groupings[g], columns))
			return false;
	return program->kind != PROGRAM_SEGMENT_BOUNDS ||
	       (program->columns == 2 && !program->weighted && program->filter.count == 0);
}
