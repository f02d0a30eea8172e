#include "export/permissions.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <sys/xattr.h>

/* With an access control list, the mode no longer tells who is let in or kept out. */
static bool has_acl(const char *path)
{
	return getxattr(path, "system.posix_acl_access", NULL, 0) > 0;
}

static void narrow(struct permissions *permissions, const char *path, const struct stat *status)
{
	/* A file in a folder that cannot be listed can still be opened by its name. */
	bool is_folder = S_ISDIR(status->st_mode);
	bool by_group = status->st_mode & (is_folder ? S_IXGRP : S_IRGRP);
	bool by_others = status->st_mode & (is_folder ? S_IXOTH : S_IROTH);
	bool is_other_group =
		permissions->level == READABLE_BY_GROUP && permissions->group != status->st_gid;

	if (!by_group || (!by_others && is_other_group) || has_acl(path))
		permissions->level = READABLE_BY_OWNER;
	else if (!by_others && permissions->level == READABLE_BY_ALL)
		*permissions = (struct permissions){ READABLE_BY_GROUP, status->st_gid };
}

void permissions_narrow(struct permissions *permissions, const char *path)
{
	struct stat status;

	if (!stat(path, &status))
		narrow(permissions, path, &status);
}

static void narrow_to_parents(struct permissions *permissions, const char *path)
{
	AUTO_FREE char *real = realpath(path, NULL);

	if (!real)
		permissions->level = READABLE_BY_OWNER;
	for (char *slash; real && (slash = strrchr(real, '/'));) {
		*slash = '\0';
		permissions_narrow(permissions, *real ? real : "/");
	}
}

static void narrow_to_entry(struct permissions *permissions, const FTSENT *entry)
{
	struct stat own;

	if (entry->fts_info == FTS_DP || entry->fts_info == FTS_DC)
		return;
	if ((entry->fts_info != FTS_F && entry->fts_info != FTS_D) ||
	    lstat(entry->fts_path, &own)) {
		permissions->level = READABLE_BY_OWNER;
		return;
	}
	narrow(permissions, entry->fts_path, entry->fts_statp);
	if (entry->fts_level == FTS_ROOTLEVEL || S_ISLNK(own.st_mode))
		narrow_to_parents(permissions, entry->fts_path);
}

/* It does not change the working directory, which a library must leave alone. */
static FTS *open_tree(const char *path, int options)
{
	return fts_open((char *[]){ (char *)path, NULL }, options | FTS_NOCHDIR, NULL);
}

struct permissions permissions_of_inputs(const string_list *paths)
{
	struct permissions permissions = { READABLE_BY_ALL };

	vector_for_each(path, paths) {
		FTS *tree = open_tree(strcmp(*path, "-") != 0 ? *path : "/dev/stdin", FTS_LOGICAL);

		if (!tree)
			return (struct permissions){ READABLE_BY_OWNER };
		/* glibc leaks a tree that is closed before its first read. */
		for (const FTSENT *entry;
		     (entry = fts_read(tree)) && permissions.level != READABLE_BY_OWNER;)
			narrow_to_entry(&permissions, entry);
		fts_close(tree);
	}
	return permissions;
}

static struct error *apply_to_entry(struct permissions permissions, const FTSENT *entry)
{
	const struct stat *status = entry->fts_statp;

	if (entry->fts_info != FTS_F && entry->fts_info != FTS_D)
		return NULL;
	bool keeps_group = permissions.level == READABLE_BY_GROUP &&
			   permissions.group == status->st_gid && !has_acl(entry->fts_path);
	mode_t denied = keeps_group ? S_IRWXO : S_IRWXG | S_IRWXO;

	/* FAT and its like refuse with one of these, since the mount decides every file's mode. */
	if (status->st_mode & denied &&
	    chmod(entry->fts_path, status->st_mode & ALLPERMS & ~denied) && errno != EPERM &&
	    errno != EOPNOTSUPP)
		return error_errno("cannot set the permissions of %s", entry->fts_path);
	return NULL;
}

struct error *permissions_apply(struct permissions permissions, const char *path)
{
	if (permissions.level == READABLE_BY_ALL)
		return NULL;
	FTS *tree = open_tree(path, FTS_PHYSICAL | FTS_COMFOLLOW);
	struct error *error = NULL;

	if (!tree)
		return error_errno("%s", path);
	for (const FTSENT *entry; !error && (entry = fts_read(tree));)
		error = apply_to_entry(permissions, entry);
	fts_close(tree);
	return error;
}
