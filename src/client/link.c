/* Non-blocking socket calls, waiting on the latch between them so that interrupts are served. */
#include "postgres.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "client/link.h"
#include "client/supervisor.h"
#include "compat.h"

#define START_TIMEOUT_MILLISECONDS 30000
/* Waking up takes as long as a kernel, so a job on the GPU first polls for about a cached query's length. */
#define POLL_MILLISECONDS 3

typedef struct Channel {
	int socket;     /* -1 when closed */
	int descriptor; /* that came with the latest message, or -1 */
	char *staging;
	Hello hello;
	TimestampTz poll_until; /* until then, waits do not sleep */
} Channel;

struct Link {
	Channel channel;
	StringInfoData body;
	MemoryContextCallback on_reset;
};

/* A cached query would spend as long on connecting as on counting. */
static Channel kept_channel = {.socket = -1, .descriptor = -1};

void raise_service_lost(void)
{
	ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg("lost the gpucount service during the query"),
	        errhint("Run the query again. The server log says why the service ended."));
}

void raise_engine_failure(EngineStatus status, const char *text, bool in_service)
{
	const char *memory = in_service ? "gpucount.memory_limit" : "work_mem";

	CHECK_FOR_INTERRUPTS();
	if (status == ENGINE_OUT_OF_MEMORY)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory while counting"),
		        text[0] ? errdetail_internal("%s", text) : 0,
		        in_service ? errhint("Raise gpucount.memory_limit.") : 0);
	if (status == ENGINE_TOO_LARGE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("too many rows or values to count at once"),
		        text[0] ? errdetail_internal("%s", text) : 0);
	if (status == ENGINE_SPILL_FAILED)
		ereport(ERROR, errcode(ERRCODE_DISK_FULL), errmsg("could not spill counts to a temporary file"),
		        errdetail_internal("%s", text), errhint("Free some disk space, or raise %s.", memory));
	if (status == ENGINE_SPILL_LIMIT)
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
		        errmsg("spilled counts exceed temp_file_limit (%dkB)", temp_file_limit),
		        errhint("Raise temp_file_limit or %s.", memory));
	ereport(ERROR, errcode(ERRCODE_SYSTEM_ERROR), errmsg("the gpucount job was abandoned"),
	        text[0] ? errdetail_internal("%s", text) : 0);
}

static void close_descriptor(Channel *channel)
{
	if (channel->descriptor >= 0)
		close(channel->descriptor);
	channel->descriptor = -1;
}

static void channel_close(Channel *channel)
{
	close_descriptor(channel);
	if (channel->staging)
		munmap(channel->staging, STAGING_BYTES);
	if (channel->socket >= 0) {
		close(channel->socket);
		ReleaseExternalFD();
	}
	*channel = (Channel){.socket = -1, .descriptor = -1};
}

/* After a socket call has failed: waits, and returns true, if it only would have blocked. */
static bool wait_to_retry(const Channel *channel, int event)
{
	static uint32 wait_event;

	/* The supervisor must not wait for a service that hangs, when it is told to end it. */
	if ((errno != EAGAIN && errno != EINTR) || ShutdownRequestPending)
		return false;
	if (channel->poll_until && GetCurrentTimestamp() < channel->poll_until) {
		sched_yield();
		return true;
	}
	if (!wait_event)
		wait_event = named_wait_event("GpuCountService");
	if (WaitLatchOrSocket(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH | event, channel->socket, -1, wait_event) &
	    WL_LATCH_SET)
		ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
	return true;
}

static bool receive_bytes(Channel *channel, void *data, size_t bytes)
{
	for (size_t done = 0; done < bytes;) {
		_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
		struct iovec part = {(char *)data + done, bytes - done};
		struct msghdr message = {
		    .msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof(control)};
		ssize_t got = recvmsg(channel->socket, &message, MSG_CMSG_CLOEXEC);

		if (got > 0 && CMSG_FIRSTHDR(&message)) {
			close_descriptor(channel);
			memcpy(&channel->descriptor, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(int));
		}
		if (got > 0)
			done += got;
		else if (got == 0 || !wait_to_retry(channel, WL_SOCKET_READABLE))
			return false;
	}
	return true;
}

static bool send_message(const Channel *channel, MessageType type, const void *body, size_t bytes)
{
	MessageHeader header = {type, bytes};

	for (size_t done = 0; done < sizeof(header) + bytes;) {
		size_t header_done = Min(done, sizeof(header));
		struct iovec parts[] = {{(char *)&header + header_done, sizeof(header) - header_done},
		                        {(char *)body + (done - header_done), bytes - (done - header_done)}};
		ssize_t sent = sendmsg(channel->socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);

		if (sent >= 0)
			done += sent;
		else if (!wait_to_retry(channel, WL_SOCKET_WRITEABLE))
			return false;
	}
	return true;
}

static bool receive_message(Link *link, MessageType *type)
{
	MessageHeader header;

	CHECK_FOR_INTERRUPTS();
	if (!receive_bytes(&link->channel, &header, sizeof(header)))
		return false;
	resetStringInfo(&link->body);
	enlargeStringInfo(&link->body, (int)header.bytes);
	if (!receive_bytes(&link->channel, link->body.data, header.bytes))
		return false;
	link->body.len = (int)header.bytes;
	*type = header.type;
	if (*type == MESSAGE_FAILURE)
		raise_engine_failure(((Failure *)link->body.data)->status, ((Failure *)link->body.data)->text, true);
	return true;
}

static void raise_mapping_failure(void)
{
	ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("could not map memory of the gpucount service: %m"));
}

static bool receive_hello(Channel *channel)
{
	void *staging;

	if (!receive_bytes(channel, &channel->hello, sizeof(Hello)) || channel->descriptor < 0)
		return false;
	staging = mmap(NULL, STAGING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, channel->descriptor, 0);
	if (staging == MAP_FAILED)
		raise_mapping_failure();
	close_descriptor(channel);
	channel->staging = staging;
	return true;
}

static bool channel_connect(Channel *channel)
{
	struct sockaddr_un address = SERVICE_ADDRESS;

	if (kept_channel.socket >= 0) {
		*channel = kept_channel;
		kept_channel = (Channel){.socket = -1, .descriptor = -1};
		if (channel->hello.no_gpu_reason[0] == '\0')
			channel->poll_until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(), POLL_MILLISECONDS);
		return true;
	}
	if (!AcquireExternalFD())
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_RESOURCES),
		        errmsg("too many open files to reach the gpucount service"),
		        errhint("Raise max_files_per_process."));
	channel->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (channel->socket < 0) {
		ReleaseExternalFD();
		ereport(ERROR, errcode_for_socket_access(), errmsg("could not create a socket: %m"));
	}
	return connect(channel->socket, (struct sockaddr *)&address, sizeof(address)) == 0 && receive_hello(channel);
}

static void link_close(void *link)
{
	channel_close(&((Link *)link)->channel);
}

static Link *link_create(void)
{
	Link *link = palloc0(sizeof(Link));

	link->channel.socket = link->channel.descriptor = -1;
	initStringInfo(&link->body);
	link->on_reset = (MemoryContextCallback){.func = link_close, .arg = link};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &link->on_reset);
	return link;
}

/* The kept connection may be to a service that has since been replaced, so it gets a second try. */
static bool first_exchange(Link *link, MessageType type, const void *body, size_t bytes)
{
	for (int tries = kept_channel.socket >= 0 ? 2 : 1; tries > 0; tries--) {
		MessageType answer;

		link_close(link);
		if (channel_connect(&link->channel) && link->channel.hello.version == PROTOCOL_VERSION &&
		    send_message(&link->channel, type, body, bytes) && receive_message(link, &answer))
			return true;
	}
	return false;
}

Link *link_open(MessageType type, const void *body, size_t bytes, char reason[REASON_BYTES])
{
	TimestampTz start = GetCurrentTimestamp();
	Link *link = link_create();

	while (!first_exchange(link, type, body, bytes)) {
		uint32 version = link->channel.hello.version;

		link_close(link);
		if (version != 0 && version != PROTOCOL_VERSION)
			strlcpy(reason, "the running service is from another version of gpucount; restart the server",
			        REASON_BYTES);
		else if (TimestampDifferenceExceeds(start, GetCurrentTimestamp(), START_TIMEOUT_MILLISECONDS))
			strlcpy(reason, "the service did not start in time", REASON_BYTES);
		else if (service_launch(reason))
			continue;
		return NULL;
	}
	return link;
}

Link *link_open_running(MessageType type, const void *body, size_t bytes)
{
	Link *link = link_create();

	if (first_exchange(link, type, body, bytes))
		return link;
	link_close(link);
	return NULL;
}

void link_release(Link *link)
{
	close_descriptor(&link->channel);
	channel_close(&kept_channel);
	kept_channel = link->channel;
	link->channel = (Channel){.socket = -1, .descriptor = -1};
}

void link_send(Link *link, MessageType type, const void *body, size_t bytes)
{
	if (!send_message(&link->channel, type, body, bytes))
		raise_service_lost();
}

MessageType link_receive(Link *link)
{
	MessageType type;

	if (!receive_message(link, &type))
		raise_service_lost();
	return type;
}

StringInfo link_body(Link *link)
{
	return &link->body;
}

void link_map_file(Link *link, size_t bytes, bool is_same_file, MappedFile *view)
{
	if (!is_same_file)
		mapped_file_close(view);
	if (bytes > view->bytes && !mapped_file_map(view, link->channel.descriptor, bytes, PROT_READ))
		raise_mapping_failure();
	close_descriptor(&link->channel);
}

const Hello *link_hello(const Link *link)
{
	return &link->channel.hello;
}

void *link_staging(const Link *link, uint32 slot)
{
	return link->channel.staging + slot * STAGING_SLOT_BYTES;
}
