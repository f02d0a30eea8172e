#include "record/flight/control.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/vector.h"

#define SUFFIX ".socket"
#define SAVED '+'
#define FAILED '-'

enum {
	BACKLOG = 64,
	/* A client sends at once, and the rings are not drained while we wait for it. */
	REQUEST_WAIT_US = 100000,
};

/* Not $XDG_RUNTIME_DIR, which a service, an alert and a login of one user do not share. */
static struct error *open_folder(char **folder)
{
	const char *chosen = getenv("WEFT_RUNTIME_DIR");
	struct stat status;

	*folder = chosen      ? xstrdup(chosen)
		  : geteuid() ? xasprintf("/tmp/weft-%u", geteuid())
			      : xstrdup("/run/weft");
	if ((mkdir(*folder, 0700) && errno != EEXIST) || lstat(*folder, &status))
		return error_errno("cannot create %s; WEFT_RUNTIME_DIR names another place",
				   *folder);
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 077)
		return error_new("%s is not a folder of this user's with mode 700; "
				 "WEFT_RUNTIME_DIR names another place",
				 *folder);
	return NULL;
}

static struct error *make_address(const char *folder, const char *name, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ AF_UNIX };
	size_t length =
		snprintf(address->sun_path, sizeof(address->sun_path), "%s/%s", folder, name);

	return length < sizeof(address->sun_path)
		       ? NULL
		       : error_new("%s: the path is too long for a socket", folder);
}

static struct error *name_socket(const char *output, char **name)
{
	AUTO_FREE char *real = realpath(output, NULL);

	if (!real)
		return error_errno("%s", output);
	*name = xasprintf("%016" PRIx64 SUFFIX, (uint64_t)XXH3_64bits(real, strlen(real)));
	return NULL;
}

static int connect_to(const struct sockaddr_un *address)
{
	int descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (descriptor < 0 || !connect(descriptor, (const void *)address, sizeof(*address)))
		return descriptor;
	close(descriptor);
	return -1;
}

struct error *control_open(struct control_socket *control, const char *output)
{
	AUTO_FREE char *folder = NULL;
	AUTO_FREE char *name = NULL;
	struct sockaddr_un address;

	TRY(open_folder(&folder));
	TRY(name_socket(output, &name));
	TRY(make_address(folder, name, &address));
	int other = connect_to(&address);

	if (other >= 0) {
		close(other);
		return error_new("%s: another flight recorder writes there", output);
	}
	unlink(address.sun_path);
	control->descriptor = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	control->path = xstrdup(address.sun_path);
	if (control->descriptor < 0 ||
	    bind(control->descriptor, (const void *)&address, sizeof(address)) ||
	    listen(control->descriptor, BACKLOG))
		return error_errno("cannot listen at %s", address.sun_path);
	return NULL;
}

void control_close(struct control_socket *control)
{
	if (!control->path)
		return;
	unlink(control->path);
	close(control->descriptor);
	free(control->path);
	control->path = NULL;
}

/* A label becomes part of a folder's name. */
static bool is_label(const char *text)
{
	size_t length = strlen(text);

	return length && length < LABEL_SIZE &&
	       length == strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				      "0123456789_-.");
}

int control_accept(const struct control_socket *control, char label[static LABEL_SIZE])
{
	int client = accept4(control->descriptor, NULL, NULL, SOCK_CLOEXEC);
	struct timeval wait = { 0, REQUEST_WAIT_US };

	if (client < 0)
		return -1;
	setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof(wait));
	label[max(recv(client, label, LABEL_SIZE - 1, 0), (ssize_t)0)] = '\0';
	if (is_label(label))
		return client;
	control_answer(client, false, "the request came late, or was not understood");
	return -1;
}

void control_answer(int client, bool is_saved, const char *text)
{
	AUTO_FREE char *answer = xasprintf("%c%s", is_saved ? SAVED : FAILED, text);

	send(client, answer, strlen(answer), MSG_NOSIGNAL | MSG_DONTWAIT);
	close(client);
}

static struct error *await_answer(int recorder, FILE *file)
{
	char answer[2 * PATH_MAX];
	ssize_t size = recv(recorder, answer, sizeof(answer) - 1, 0);

	close(recorder);
	if (size <= 0)
		return error_new("the recorder ended before it had saved the snapshot");
	answer[size] = '\0';
	if (answer[0] != SAVED)
		return error_new("%s", answer + 1);
	fprintf(file, "%s\n", answer + 1);
	return NULL;
}

/* All are asked before any is waited for, so that their snapshots are of one moment. */
static struct error *ask_all(const char *folder, const char *only, const char *label, FILE *file)
{
	AUTO_VECTOR(int) recorders = { 0 };
	struct error *error = NULL;
	DIR *directory = opendir(folder);

	if (!directory)
		return error_errno("%s", folder);
	for (const struct dirent *entry; !error && (entry = readdir(directory));) {
		struct sockaddr_un address;

		if (only ? strcmp(entry->d_name, only) != 0 : !strstr(entry->d_name, SUFFIX))
			continue;
		error = make_address(folder, entry->d_name, &address);
		int recorder = error ? -1 : connect_to(&address);

		if (recorder >= 0) {
			send(recorder, label, strlen(label), MSG_NOSIGNAL);
			vector_push(&recorders, recorder);
		}
	}
	closedir(directory);
	vector_for_each(recorder, &recorders)
		error = error_first(error, await_answer(*recorder, file));
	return error || recorders.count
		       ? error
		       : error_new("this user has no flight recorder%s; weft record --flight SIZE "
				   "starts one",
				   only ? " that writes there" : "");
}

struct error *control_ask(const char *output, const char *label, FILE *file)
{
	AUTO_FREE char *folder = NULL;
	AUTO_FREE char *only = NULL;

	if (!is_label(label))
		return error_usage("a snapshot's name has up to %d letters, digits, dots, dashes "
				   "and underscores",
				   LABEL_SIZE - 1);
	TRY(open_folder(&folder));
	if (output)
		TRY(name_socket(output, &only));
	return ask_all(folder, only, label, file);
}
