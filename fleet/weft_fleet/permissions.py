"""Keeps the output no more readable than the traces, by the rules of src/export/permissions.c."""

import os
import stat
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pyspark.sql import SparkSession

from weft_fleet.inputs import Location


class Access(NamedTuple):
    mode: int
    group: str
    is_folder: bool
    has_acl: bool

    def allows(self, read: int, search: int) -> bool:
        return bool(self.mode & (search if self.is_folder else read)) and not self.has_acl


PRIVATE = Access(0, "", is_folder=False, has_acl=False)


def local_access(path: str) -> Access:
    """Hadoop would start a process to learn this of each local file."""
    try:
        status = os.stat(path)
        has_acl = "system.posix_acl_access" in os.listxattr(path)
    except OSError:
        return PRIVATE
    return Access(status.st_mode, str(status.st_gid), stat.S_ISDIR(status.st_mode), has_acl)


def has_permissions(place: Location) -> bool:
    return bool(place.system.hasPathCapability(place.path, "fs.capability.paths.permissions"))


def remote_access(place: Location) -> Access:
    if not has_permissions(place):
        return PRIVATE
    status: Any = place.system.getFileStatus(place.path)
    mode = status.getPermission().toShort()
    return Access(mode, status.getGroup(), status.isDirectory(), status.hasAcl())


def is_local(name: str) -> bool:
    return name.startswith("/")


def access_of(spark: SparkSession, name: str) -> Access:
    return local_access(name) if is_local(name) else remote_access(Location(spark, name))


def with_parents(spark: SparkSession, files: Iterable[str]) -> Iterator[str]:
    """The files and the folders above them, once each."""
    seen = set()
    for file in files:
        name = os.path.realpath(file) if is_local(file) else file
        while name not in seen:
            seen.add(name)
            yield name
            if is_local(name):
                name = os.path.dirname(name)
            elif parent := Location(spark, name).path.getParent():
                name = parent.toString()


def bits_to_deny(inputs: Iterable[Access], output: Access) -> int:
    denied = 0
    for access in inputs:
        if not access.allows(stat.S_IRGRP, stat.S_IXGRP):
            return stat.S_IRWXG | stat.S_IRWXO
        if not access.allows(stat.S_IROTH, stat.S_IXOTH):
            if access.group != output.group or output.has_acl:
                return stat.S_IRWXG | stat.S_IRWXO
            denied = stat.S_IRWXO
    return denied


def make_no_more_readable(spark: SparkSession, folder: str, files: Iterable[str]) -> None:
    """Makes the folder if need be. Its mode guards all that is later written in it."""
    place = Location(spark, folder)
    place.make()
    name = place.name()
    if not is_local(name) and not has_permissions(place):
        return
    output = access_of(spark, name)
    denied = bits_to_deny((access_of(spark, it) for it in with_parents(spark, files)), output)
    if not output.mode & denied:
        return
    mode = stat.S_IMODE(output.mode) & ~denied
    if is_local(name):
        os.chmod(name, mode)
    else:
        context: Any = spark.sparkContext
        permission = context._jvm.org.apache.hadoop.fs.permission.FsPermission(
            f"{mode & 0o777:03o}"
        )
        place.system.setPermission(place.path, permission)
