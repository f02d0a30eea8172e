/* KernelShark's pids, chosen so that a person can read the thread or the vCPU from them. */
#include <search.h>
#include <stdlib.h>

#include "plugin.h"

enum {
	PIDS_PER_MACHINE = 10000000, /* Linux has at most 4,194,304. */
	FIRST_VCPU_PID = 5000000,
	VCPUS_PER_DOMAIN = 1000,
	FIRST_SPARE_PID = 2000000000, /* For those that do not fit the pattern. */
};

static int compare_identities(const void *left, const void *right)
{
	const struct plugin_task *a = left, *b = right;

	if (a->machine != b->machine)
		return a->machine < b->machine ? -1 : 1;
	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	if (a->vm != b->vm)
		return a->vm < b->vm ? -1 : 1;
	return (a->vcpu > b->vcpu) - (a->vcpu < b->vcpu);
}

static int compare_pids(const void *left, const void *right)
{
	const struct plugin_task *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid);
}

static struct plugin_task *found_task(struct plugin_task **node)
{
	return node ? *node : NULL;
}

struct plugin_task *tasks_find(const struct plugin_tasks *tasks, const struct plugin_task *identity)
{
	return found_task(tfind(identity, &tasks->by_identity, compare_identities));
}

struct plugin_task *tasks_find_pid(const struct plugin_tasks *tasks, int32_t pid)
{
	return found_task(tfind(&(struct plugin_task){ .pid = pid }, &tasks->by_pid, compare_pids));
}

static int32_t choose_pid(struct plugin_tasks *tasks, const struct plugin_task *task)
{
	bool is_vcpu = task->tid == WEFT_NO_ID;
	int64_t own = is_vcpu ? FIRST_VCPU_PID + (int64_t)task->vm * VCPUS_PER_DOMAIN + task->vcpu
			      : task->tid;
	int64_t pid = (int64_t)task->machine * PIDS_PER_MACHINE + own;
	bool fits = is_vcpu ? task->vcpu < VCPUS_PER_DOMAIN && own < PIDS_PER_MACHINE
			    : own > 0 && own < FIRST_VCPU_PID;

	return fits && pid < FIRST_SPARE_PID ? (int32_t)pid
					     : FIRST_SPARE_PID + tasks->spare_pids_used++;
}

struct plugin_task *tasks_find_or_add(struct plugin_tasks *tasks,
				      const struct plugin_task *identity)
{
	struct plugin_task *task = tasks_find(tasks, identity);

	if (task)
		return task;
	task = malloc(sizeof(*task));
	if (!task)
		return NULL;
	*task = *identity;
	task->pid = choose_pid(tasks, task);
	if (!tsearch(task, &tasks->by_identity, compare_identities)) {
		free(task);
		return NULL;
	}
	return found_task(tsearch(task, &tasks->by_pid, compare_pids));
}

static void keep_task(void *task)
{
}

static void free_task(void *task)
{
	free(((struct plugin_task *)task)->name);
	free(task);
}

void tasks_free(struct plugin_tasks *tasks)
{
	tdestroy(tasks->by_pid, keep_task);
	tdestroy(tasks->by_identity, free_task);
}
