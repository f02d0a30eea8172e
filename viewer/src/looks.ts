/* How each state looks, and what it is called. Height and hatching back up the colours. */

import type { Style, WhyState } from "./api";
import { element } from "./dom";

export interface Look {
  /** A custom property of style.css. */
  colour: string;
  words: string;
  shape?: "thin" | "medium" | "hatched" | "tints" | "outlined" | "dashed";
}

export const LOOKS: Record<Style, Look> = {
  running: { colour: "running", words: "Running" },
  waiting: { colour: "waiting", words: "Waiting for a CPU", shape: "medium" },
  preempted: { colour: "preempted", words: "Preempted", shape: "medium" },
  stolen: { colour: "stolen", words: "Stolen", shape: "hatched" },
  blocked: { colour: "blocked", words: "Asleep", shape: "thin" },
  uninterruptible: { colour: "uninterruptible", words: "Uninterruptible", shape: "medium" },
  idle: { colour: "blocked", words: "Idle", shape: "thin" },
  syscall: { colour: "syscall", words: "System call" },
  span: { colour: "span", words: "Span" },
  exit: { colour: "exit", words: "VM exit" },
  halt: { colour: "halt", words: "Halt" },
  irq: { colour: "irq", words: "Interrupt" },
  softirq: { colour: "softirq", words: "Softirq" },
  unknown: { colour: "unknown", words: "Unknown" },
};

export const CAUSE_LOOKS: Record<WhyState, Look> = {
  running: LOOKS.running,
  waiting: { colour: "waiting", words: LOOKS.waiting.words },
  stolen: LOOKS.stolen,
  hypervisor: LOOKS.exit,
  timer: { colour: "timer", words: "Timer" },
  disk: { colour: "uninterruptible", words: "Disk" },
  network: { colour: "network", words: "Network" },
  interrupt: LOOKS.irq,
  blocked: { colour: "blocked", words: "Asleep" },
  unknown: LOOKS.unknown,
};

const TINTS = Array.from({ length: 7 }, (_, i): Look => ({ colour: `tint-${i}`, words: "" }));

/** One of the looks that only tell neighbours apart. A track or a name always has the same. */
export function tint(key: number | string): Look {
  let hash = 0;

  if (typeof key === "number") hash = key;
  else for (let i = 0; i < key.length; i++) hash = (Math.imul(hash, 31) + key.charCodeAt(i)) >>> 0;
  return TINTS[hash % TINTS.length] ?? LOOKS.unknown;
}

export function swatch(look: Look): HTMLElement {
  const made = element("span", `swatch ${look.shape ?? ""}`);

  made.style.backgroundColor = `var(--${look.colour})`;
  return made;
}
