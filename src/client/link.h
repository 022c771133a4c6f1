/* A backend's connection to the service. Every wait can be cancelled, and a lost service is SQLSTATE 58000. */
#ifndef GPUCOUNT_CLIENT_LINK_H
#define GPUCOUNT_CLIENT_LINK_H

#include "lib/stringinfo.h"

#include "dictionary/mapped_file.h"
#include "protocol/messages.h"

typedef struct Link Link;

/*
 * Connects, starting the service if need be, and exchanges a first request. Nothing is lost yet at that point, so
 * a service that has just died is replaced. Returns NULL, with the reason, when there can be no service.
 *
 * Unless released first, the link closes when the current memory context is reset, which cancels its job.
 */
Link *link_open(MessageType type, const void *body, size_t bytes, char reason[REASON_BYTES]);
/* The same, but only if the service is running already. */
Link *link_open_running(MessageType type, const void *body, size_t bytes);
/* Keeps the connection for the next link. It must have no job. */
void link_release(Link *link);

void link_send(Link *link, MessageType type, const void *body, size_t bytes);
/* Raises a MESSAGE_FAILURE as an error. */
MessageType link_receive(Link *link);
/* The body of the message last received. */
StringInfo link_body(Link *link);
/* Maps the file that came with it, for reading. A view of the same file keeps the pages that it has touched. */
void link_map_file(Link *link, size_t bytes, bool is_same_file, MappedFile *view);

const Hello *link_hello(const Link *link);
void *link_staging(const Link *link, uint32 slot);

void raise_engine_failure(EngineStatus status, const char *text, bool in_service) __attribute__((noreturn));
void raise_service_lost(void) __attribute__((noreturn));

#endif
