/* See held_tables.h. */
#include "service/held_tables.h"

#include <stdlib.h>
#include <string.h>

#include "service/budget.h"
#include "service/service.h"

Allocation held_allocate(size_t bytes, const void *host)
{
	const EngineOps *ops = service_engine->ops;
	Allocation allocation = {NULL, bytes};
	EngineCall call = {0};
	EngineStatus status;

	if (bytes == 0 || !budget_hold(bytes))
		return (Allocation){0};
	status = ops->allocate(service_engine, &call, bytes, &allocation.memory);
	if (status == ENGINE_OK && host)
		status = ops->upload(service_engine, &call, allocation.memory, host, bytes);
	service_end_if_failed(status, &call);
	if (status == ENGINE_OK)
		return allocation;
	held_release(allocation);
	return (Allocation){0};
}

void held_release(Allocation allocation)
{
	if (allocation.memory)
		service_engine->ops->release(service_engine, allocation.memory, allocation.bytes);
	budget_let_go(allocation.bytes);
}

static void *lengthen(void *items, size_t count, size_t more, size_t size)
{
	void *longer = service_allocate(count + more, size);

	if (items)
		memcpy(longer, items, count * size);
	free(items);
	return longer;
}

FileReply held_add(HeldList *list, HeldTables *tables, Allocation memory)
{
	list->tables = lengthen(list->tables, list->count, tables->count, sizeof(HeldTable));
	list->memory = lengthen(list->memory, list->count, tables->count, sizeof(Allocation));
	list->memory[list->count] = memory;
	tables->first_number = list->count;
	for (HeldTable *table = tables->tables; table < tables->tables + tables->count; table++) {
		list->tables[list->count++] = *table;
		table->entries = NULL;
	}
	return (FileReply){tables, held_tables_bytes(tables->count), -1};
}

void held_clear(HeldList *list)
{
	for (uint32_t t = 0; t < list->count; t++)
		held_release(list->memory[t]);
	free(list->tables);
	free(list->memory);
	*list = (HeldList){0};
}
