#include "record/programs/members.h"

#include <errno.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/host.h"

/* A ring's file has shrunk under its mapping. Zeros in its place read as a spoiled ring. */
static void on_bus_error(int number, siginfo_t *info, void *context)
{
	uintptr_t page = getpagesize();

	if (info->si_code != BUS_ADRERR ||
	    mmap((void *)((uintptr_t)info->si_addr & -page), page, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

void members_init(struct members *members, const struct record_options *options)
{
	*members = (struct members){ options, .arrivals = inotify_init1(IN_NONBLOCK | IN_CLOEXEC) };
}

struct error *members_inbox(struct members *members, const char *root, uid_t owner,
			    const struct inbox **found)
{
	struct inbox *inbox = NULL;
	struct stat status;

	vector_for_each(known, &members->inboxes) {
		AUTO_FREE char *path = xasprintf("%s%s", root, (*known)->path);

		*found = *known;
		if ((*known)->owner == owner && !stat(path, &status) &&
		    status.st_dev == (*known)->device)
			return NULL;
	}
	*found = NULL;
	TRY(inbox_create(root, owner, &inbox));
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", inbox->descriptor);

	inotify_add_watch(members->arrivals, path, IN_MOVED_TO);
	vector_push(&members->inboxes, inbox);
	*found = inbox;
	return NULL;
}

void member_is_spoiled(struct members *members, struct member *member, const char *problem)
{
	if (!member->was_named_as_spoiled)
		record_tell(members->options, "warning", "%s: %s; some of its events are left out",
			    member->name, problem);
	member->was_named_as_spoiled = true;
}

/* A ring that cannot be used still takes its place, with no header. */
static void add_ring(struct members *members, struct member *member)
{
	struct member_ring *ring = xcalloc(1, sizeof(*ring));
	uint32_t number = member->rings.count;
	uint64_t size = 0;
	int descriptor = inbox_open_ring(member->inbox, member->folder, number, &size);
	void *memory = descriptor < 0 ? MAP_FAILED
				      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
					     descriptor, 0);

	ring->member = member;
	vector_push(&member->rings, ring);
	if (memory == MAP_FAILED) {
		member_is_spoiled(members, member, strerror(errno));
	} else if (weft_ring_open(&ring->reader, memory, -1, size)) {
		ring->mapped_size = size;
	} else {
		member_is_spoiled(members, member, ring->reader.problem);
		ring->reader.header = NULL;
		munmap(memory, size);
	}
	if (!number)
		member->first_ring = descriptor;
	else if (descriptor >= 0)
		close(descriptor);
}

void member_find_rings(struct members *members, struct member *member)
{
	uint32_t count = member->header ? member->header->ring_count : 0;

	if (count > MAX_RINGS)
		member_is_spoiled(members, member, "the number of rings is out of range");
	while (count <= MAX_RINGS && member->rings.count < count)
		add_ring(members, member);
}

static void add_code(struct member *member, struct declared body)
{
	struct loaded_code code;
	const char *path;

	if (!weft_declared_code(&body, &code, &path))
		return;
	struct code_map map = { max((int64_t)code.since, member->since),
				NO_ID,
				code.start,
				code.size,
				xstrdup(path),
				code.offset };

	memcpy(&map.build_id, code.build_id, sizeof(map.build_id));
	vector_push(&member->new_code, map);
}

void member_read_declarations(struct members *members, struct member *member)
{
	uint32_t total = member->header->declarations_size, done = member->declarations_read;
	enum declaration_kind kind;

	if (total <= done || total > MAX_DECLARATIONS_SIZE)
		return;
	AUTO_FREE char *bytes = xmalloc(total - done);
	ssize_t size = pread(member->first_ring, bytes, total - done, RING_HEADER_SIZE + done);
	struct declared all = { bytes, bytes + max(size, 0) };

	for (struct declared body; weft_declared_next(&all, &kind, &body);)
		if (kind == DECLARES_EVENT)
			vector_push(&member->classes, own_classes_get(&members->classes, body));
		else if (kind == DECLARES_CODE)
			add_code(member, body);
	/* The ids of later events would be wrong. */
	member->declarations_read = all.is_spoiled || size != total - done ? UINT32_MAX : total;
}

static void admit(void *context, struct inbox *inbox, const char *name, ino_t inode)
{
	struct members *members = context;
	struct stat own = { 0 };

	if (map_get(&inbox->processes, inode))
		return;
	struct member *member = xmalloc(sizeof(*member));

	if (!members->seen++)
		sigaction(
			SIGBUS,
			&(struct sigaction){ .sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO },
			NULL);
	*member = (struct member){ inbox, xstrdup(name), inode, inbox_open_folder(inbox, name) };
	map_put(&inbox->processes, inode, member);
	vector_push(&members->list, member);
	add_ring(members, member);
	member->header = (struct process_header *)member->rings.items[0]->reader.header;
	if (!member->header)
		return;
	stat("/proc/self/ns/pid", &own);
	member->pid = member->header->pid;
	member->namespace = member->header->namespace == own.st_ino ? 0 : member->header->namespace;
	member->since = (int64_t)member->rings.items[0]->reader.progress.time;
}

void members_survey(struct members *members)
{
	char news[4096];

	while (read(members->arrivals, news, sizeof(news)) > 0)
		;
	vector_for_each(inbox, &members->inboxes)
		inbox_list(*inbox, admit, members);
	vector_for_each(each, &members->list) {
		struct member *member = *each;

		member->has_ended =
			member->first_ring >= 0 && !flock(member->first_ring, LOCK_SH | LOCK_NB);
		/* Also of one whose events are all off, to tell a mistaken glob. */
		if (member->header)
			member_read_declarations(members, member);
	}
}

static void free_member(struct member *member, int64_t time)
{
	vector_for_each(each, &member->rings) {
		struct member_ring *ring = *each;

		/* A process that goes on keeps its mapping, but need not keep the memory. */
		if (ring->reader.size && ring->mapped_size)
			madvise(ring->reader.header, ring->mapped_size, MADV_REMOVE);
		if (ring->mapped_size)
			munmap(ring->reader.header, ring->mapped_size);
		buffer_free(&ring->events);
		free(ring);
	}
	vector_for_each(map, &member->new_code)
		free((char *)map->path);
	close(member->first_ring);
	close(member->folder);
	space_release(member->space, time);
	vector_free(&member->rings);
	vector_free(&member->classes);
	vector_free(&member->new_code);
	free(member->name);
	free(member);
}

static bool is_drained(const struct member *member)
{
	vector_for_each(ring, &member->rings)
		if ((*ring)->time != TIME_MAX)
			return false;
	return true;
}

void members_sweep(struct members *members, int64_t time)
{
	for (size_t i = members->list.count; i--;) {
		struct member *member = members->list.items[i];

		if (!member->has_ended || !is_drained(member))
			continue;
		inbox_remove_folder(member->inbox, member->name);
		map_remove(&member->inbox->processes, member->inode);
		free_member(member, time);
		members->list.items[i] = members->list.items[--members->list.count];
	}
}

void members_free(struct members *members)
{
	if (!members->options)
		return;
	vector_for_each(member, &members->list)
		free_member(*member, TIME_MIN);
	vector_for_each(inbox, &members->inboxes)
		inbox_destroy(*inbox);
	vector_free(&members->list);
	vector_free(&members->inboxes);
	own_classes_free(&members->classes);
	close(members->arrivals);
}
