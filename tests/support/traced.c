/* A program that uses libweft-tracer, in the ways that test_tracer*.py ask for. Also valid C++. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <weft/tracer.h>

#ifdef PLUGIN
WEFT_EVENT(plugin, call, WEFT_I32(round));

void plugin_call(int round);

void plugin_call(int round)
{
	weft_emit(plugin, call, round);
}
#else

enum colour {
	RED = -1,
	GREEN = 7
};

WEFT_LABELS(colours, enum colour, RED, GREEN);
WEFT_EVENT(test, integers, WEFT_U8(u8), WEFT_U16(u16), WEFT_U32(u32), WEFT_U64(u64), WEFT_I8(i8),
	   WEFT_I16(i16), WEFT_I32(i32), WEFT_I64(i64), WEFT_HEX(hex), WEFT_POINTER(pointer));
WEFT_EVENT(test, others, WEFT_STRING(string), WEFT_FLOAT(f), WEFT_BYTES(data), WEFT_DOUBLE(d),
	   WEFT_ENUM(colours, colour), WEFT_STRING(last));
WEFT_EVENT(test, bare);
WEFT_EVENT(test, count, WEFT_I32(worker), WEFT_U64(seq), WEFT_STRING(pad));
WEFT_EVENT(test, signal, WEFT_U64(seq));
WEFT_EVENT(test, clock, WEFT_U64(before));
WEFT_EVENT(test, blob, WEFT_BYTES(data));
WEFT_SPAN(test, request, WEFT_I32(id));
WEFT_SPAN(test, step);

#define MAX_THREADS 64

static char **arguments;
static uint64_t *completed; /* By worker; in a file, for the test to read after a kill. */
static uint64_t signals;

static long number(int index)
{
	return strtol(arguments[index], NULL, 10);
}

static void say(const char *word)
{
	puts(word);
	fflush(stdout);
}

static void count(int worker, uint64_t events)
{
	for (uint64_t seq = 0; seq < events; seq++) {
		weft_emit(test, count, worker, seq, &"0123456789"[seq % 11]);
		if (completed)
			__atomic_store_n(&completed[worker], seq + 1, __ATOMIC_RELEASE);
	}
}

static void types(void)
{
	static char large[70000];

	weft_emit(test, integers, 255, 65535, UINT32_MAX, UINT64_MAX, -128, -32768, INT32_MIN,
		  INT64_MIN, 0xabc, (void *)0x1234);
	weft_emit(test, others, "tea", 1.5F, "\0\1\xff", 3, -2.25, RED, "end");
	weft_emit(test, others, NULL, 0, NULL, 0, 0, GREEN, "");
	weft_emit(test, bare);
	weft_printf("%d cups of %s", 2, "tea");
	if (arguments[0])
		weft_emit(test, blob, large, sizeof(large));
}

static void *work(void *worker)
{
	char name[16];

	snprintf(name, sizeof(name), "worker-%d", (int)(intptr_t)worker);
	pthread_setname_np(pthread_self(), name);
	count((int)(intptr_t)worker, number(1));
	return NULL;
}

/* threads AT_ONCE EVENTS ROUNDS [FILE] */
static void threads(void)
{
	pthread_t running[MAX_THREADS];
	long at_once = number(0);

	if (arguments[3])
		completed = (uint64_t *)mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED,
					     open(arguments[3], O_RDWR), 0);
	for (long round = 0; round < number(2); round++) {
		for (long i = 0; i < at_once; i++)
			pthread_create(&running[i], NULL, work, (void *)(round * at_once + i));
		for (long i = 0; i < at_once; i++)
			pthread_join(running[i], NULL);
	}
}

static void handle(int which, void (*handler)(int))
{
	struct sigaction action;

	memset(&action, 0, sizeof(action));
	action.sa_handler = handler;
	sigaction(which, &action, NULL);
}

static void on_alarm(int unused)
{
	weft_emit(test, signal, __atomic_fetch_add(&signals, 1, __ATOMIC_RELAXED));
}

static void interrupted(void)
{
	struct itimerval often = { { 0, 50 }, { 0, 50 } }, never = { { 0, 0 }, { 0, 0 } };
	uint64_t seq = 0;

	handle(SIGALRM, on_alarm);
	setitimer(ITIMER_REAL, &often, NULL);
	for (; __atomic_load_n(&signals, __ATOMIC_RELAXED) < (uint64_t)number(0); seq++)
		weft_emit(test, count, 0, seq, &"0123456789"[seq % 11]);
	setitimer(ITIMER_REAL, &never, NULL);
	printf("%llu %llu\n", (unsigned long long)seq, (unsigned long long)signals);
}

static void on_fault(int unused)
{
	weft_emit(test, signal, 0);
	raise(SIGKILL);
}

/* The fault comes between reserve and commit. */
static void fault(void)
{
	handle(SIGSEGV, on_fault);
	count(0, 3);
	weft_emit(test, blob, mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 99);
}

static void family(void)
{
	count(0, 100);
	for (int child = 1; child <= 3; child++) {
		if (fork())
			continue;
		count(child, 100);
		if (child == 1)
			exit(0);
		if (child == 3)
			execl("/proc/self/exe", "traced", "types", (char *)NULL);
		_exit(0);
	}
	while (wait(NULL) > 0)
		;
	count(4, 100);
}

static void plugin(void)
{
	count(0, 1);
	for (int round = 0; round < 3; round++) {
		void *library = dlopen(arguments[0], RTLD_NOW);

		((void (*)(int))dlsym(library, "plugin_call"))(round);
		dlclose(library);
	}
}

static __attribute__((noinline)) void serve(int id)
{
	weft_scope(test, request, id);
	weft_begin(test, step);
	usleep(id == 3 ? 300000 : 100);
	weft_end(test, step);
}

static void requests(void)
{
	for (int id = 0; id < 5; id++)
		serve(id);
}

/* For each line of input: a command, or else one more worker's events. */
static void obey(void)
{
	char line[16];

	say("ready");
	for (int worker = 0; fgets(line, sizeof(line), stdin); worker++) {
		if (*line == 'r')
			requests();
		else if (*line == 'p')
			plugin();
		else if (*line == 'x')
			execl("/proc/self/exe", "traced", "obey", (char *)NULL);
		else if (*line != '?')
			count(worker, *line == 'f' ? 100000 : 100);
		say(weft_enabled(test, count) ? "on" : "off");
	}
}

static void clocks(void)
{
	for (long i = 0; i < number(0); i++) {
		struct timespec now;

		clock_gettime(CLOCK_MONOTONIC, &now);
		weft_emit(test, clock, now.tv_sec * 1000000000ULL + now.tv_nsec);
		if (i == number(0) / 2)
			usleep(number(1));
	}
}

/* What a daemon does must disturb neither the tracer nor the program. */
static void detach(void)
{
	errno = EDOM;
	count(0, 100);
	if (errno != EDOM || chdir("/"))
		exit(1);
	for (int descriptor = 3; descriptor < 200; descriptor++)
		dup2(STDOUT_FILENO, descriptor);
	count(1, 100);
	printf("done\n");
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "types", types },   { "threads", threads },	{ "interrupted", interrupted },
		{ "fault", fault },   { "family", family },	{ "plugin", plugin },
		{ "obey", obey },     { "requests", requests }, { "clocks", clocks },
		{ "detach", detach },
	};

	arguments = argv + 2;
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++)
		if (!strcmp(argv[1], modes[i].name)) {
			modes[i].run();
			return 0;
		}
	return 2;
}
#endif
