/* The server's list of tracks, as a tree. */

import type { Track, TrackId, Tracks } from "./api";

export class Tree {
  readonly version: number;
  readonly all: Track[];
  private readonly byId = new Map<TrackId, Track>();
  private readonly byParent = new Map<TrackId, Track[]>();

  constructor({ version, tracks }: Tracks) {
    this.version = version;
    this.all = tracks;
    for (const track of tracks) {
      const siblings = this.byParent.get(track.parent) ?? [];

      siblings.push(track);
      this.byParent.set(track.parent, siblings);
      this.byId.set(track.id, track);
    }
  }

  get(id: TrackId): Track | undefined {
    return this.byId.get(id);
  }

  /** Those of 0 are the machines. */
  children(id: TrackId): Track[] {
    return this.byParent.get(id) ?? [];
  }

  /** From its parent up to its machine. */
  ancestors(id: TrackId): Track[] {
    const parent = this.get(this.get(id)?.parent ?? 0);

    return parent ? [parent, ...this.ancestors(parent.id)] : [];
  }

  /** "on host", or nothing if there is only one machine. A vCPU's name says where it is. */
  whereabouts(id: TrackId): string {
    const machine = this.ancestors(id).at(-1);
    const isClear = this.children(0).length < 2 || this.get(id)?.kind === "vcpu";

    return machine && !isClear ? `on ${machine.name}` : "";
  }

  /** "nginx (412) on host". */
  describe(id: TrackId): string {
    const track = this.get(id);

    if (!track) return "";
    const tid = track.kind === "thread" && track.tid !== undefined ? `(${track.tid})` : "";
    return [track.name, tid, this.whereabouts(id)].filter(Boolean).join(" ");
  }
}

export function hasBars(track: Track): boolean {
  return track.kind === "cpu" || isExplicable(track);
}

export function isExplicable(track: Track | undefined): boolean {
  return track?.kind === "thread" || track?.kind === "vcpu";
}
