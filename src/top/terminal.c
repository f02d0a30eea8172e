#include "top/terminal.h"

#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
	ESCAPE_DELAY_MS = 50,
	READ_SIZE = 64 << 10,
};

static const int signals[] = { SIGINT,	SIGTERM, SIGHUP, SIGQUIT, SIGTSTP,
			       SIGSEGV, SIGBUS,	 SIGFPE, SIGABRT };

/* A signal's handler belongs to the whole process, and has no argument. */
static struct {
	volatile sig_atomic_t must_end, must_suspend;
	const struct terminal *terminal; /* While curses has it. */
	struct sigaction before[ARRAY_SIZE(signals)];
} signal_state;

static void restore_signals(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &signal_state.before[i], NULL);
}

/* Also runs when memory runs out. It prints the diverted messages, which would else be lost. */
static void restore_after_crash(void)
{
	const struct terminal *terminal = signal_state.terminal;

	if (!terminal)
		return;
	endwin();
	dup2(terminal->saved[STDERR_FILENO], STDERR_FILENO);
	sendfile(STDERR_FILENO, terminal->diverted_file, &(off_t){ terminal->taken }, READ_SIZE);
}

/* This may run on any thread, so it only sets a flag for the main loop, unless that crashed. */
static void on_signal(int number)
{
	if (number == SIGTSTP) {
		signal_state.must_suspend = true;
	} else if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) {
		signal_state.must_end = true;
	} else {
		restore_signals();
		restore_after_crash();
		raise(number);
	}
}

static void catch_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		sigaction(signals[i], NULL, &signal_state.before[i]);
		if (signal_state.before[i].sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
	}
}

static int save_and_replace(int descriptor, int replacement)
{
	int saved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	dup2(replacement, descriptor);
	return saved;
}

struct error *terminal_divert(struct terminal *terminal)
{
	if (terminal->is_diverted)
		return NULL;
	terminal->diverted_file = memfd_create("weft-top", MFD_CLOEXEC);
	if (terminal->diverted_file < 0)
		return error_errno("cannot keep messages off the screen");
	int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	fcntl(terminal->diverted_file, F_SETFL, O_APPEND);
	terminal->saved[STDIN_FILENO] =
		isatty(STDIN_FILENO) ? save_and_replace(STDIN_FILENO, nothing) : -1;
	terminal->saved[STDOUT_FILENO] = save_and_replace(STDOUT_FILENO, terminal->diverted_file);
	terminal->saved[STDERR_FILENO] = save_and_replace(STDERR_FILENO, terminal->diverted_file);
	terminal->is_diverted = true;
	close(nothing);
	return NULL;
}

void terminal_take_diverted(struct terminal *terminal, struct buffer *out)
{
	off_t end = terminal->is_diverted ? lseek(terminal->diverted_file, 0, SEEK_END) : 0;

	if (end <= terminal->taken)
		return;
	/* If much was written, read only the end, since only the last lines are kept. */
	ssize_t size = pread(terminal->diverted_file, buffer_reserve(out, READ_SIZE),
			     min(end - terminal->taken, (off_t)READ_SIZE),
			     max(terminal->taken, end - READ_SIZE));

	out->size += max(size, 0);
	terminal->taken = end;
	fallocate(terminal->diverted_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, end);
}

struct error *terminal_open(struct terminal *terminal)
{
	static const char advice[] =
		"With its output in a pipe, as in weft top | cat, it prints.\n";
	struct error *error = NULL;

	TRY(terminal_divert(terminal));
	setlocale(LC_CTYPE, "");
	/* Standard input may be the trace. */
	terminal->input = fopen("/dev/tty", "re");
	terminal->output = fdopen(fcntl(terminal->saved[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0), "w");
	if (!terminal->input || !terminal->output) {
		error = error_errno("cannot open the terminal");
	} else {
		/* This comes first, or curses would install its own handlers. */
		catch_signals();
		terminal->curses = newterm(NULL, terminal->output, terminal->input);
		if (!terminal->curses)
			restore_signals();
		if (!terminal->curses || !tigetstr("cup"))
			error = error_new("cannot draw on a terminal whose TERM is \"%s\"",
					  getenv("TERM") ?: "");
	}
	if (error) {
		error->advice = xstrdup(advice);
		return error;
	}
	signal_state.terminal = terminal;
	at_quick_exit(restore_after_crash);
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	return NULL;
}

void terminal_leave(struct terminal *terminal)
{
	signal_state.terminal = NULL;
	if (terminal->curses) {
		endwin();
		delscreen(terminal->curses);
		restore_signals();
	}
	if (terminal->input)
		fclose(terminal->input);
	if (terminal->output)
		fclose(terminal->output);
	terminal->curses = NULL;
	terminal->input = terminal->output = NULL;
}

void terminal_close(struct terminal *terminal)
{
	terminal_leave(terminal);
	if (!terminal->is_diverted)
		return;
	for (int i = 0; i < (int)ARRAY_SIZE(terminal->saved); i++) {
		if (terminal->saved[i] < 0)
			continue;
		dup2(terminal->saved[i], i);
		close(terminal->saved[i]);
	}
	close(terminal->diverted_file);
	terminal->is_diverted = false;
}

static void suspend(void)
{
	struct sigaction ours;

	signal_state.must_suspend = false;
	endwin();
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &ours);
	raise(SIGTSTP);
	sigaction(SIGTSTP, &ours, NULL);
	refresh();
}

static int read_key(void)
{
	wint_t key;
	int kind = get_wch(&key);

	return kind == ERR ? NO_KEY : (int)key + (kind == KEY_CODE_YES ? KEY_SPECIAL : 0);
}

int terminal_key(struct terminal *terminal, int timeout_ms)
{
	struct pollfd input = { fileno(terminal->input), POLLIN };
	int key = read_key();

	if (key == NO_KEY && poll(&input, 1, timeout_ms))
		key = read_key();
	if (signal_state.must_end || input.revents & (POLLHUP | POLLERR))
		return KEY_ENDED;
	if (!signal_state.must_suspend)
		return key;
	suspend();
	return KEY_SPECIAL + KEY_RESIZE;
}
