/* How each state looks, and what it is called. Height and hatching back up the colours. */

import type { Style, WhyState } from "./api";
import { element } from "./dom";

export interface Look {
  /** A custom property of style.css. */
  colour: string;
  words: string;
  shape?: "thin" | "medium" | "hatched";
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
  waiting: { colour: "preempted", words: "Waiting for a CPU" },
  stolen: LOOKS.stolen,
  hypervisor: { colour: "exit", words: "In the hypervisor" },
  timer: { colour: "timer", words: "Timer" },
  disk: { colour: "uninterruptible", words: "Disk" },
  network: { colour: "network", words: "Network" },
  interrupt: LOOKS.irq,
  blocked: { colour: "blocked", words: "Asleep" },
  unknown: LOOKS.unknown,
};

const TINTS = 7;

/** One of the colours that only tell neighbours apart. A name always has the same one. */
export function tint(name: string): string {
  let hash = 0;

  for (let i = 0; i < name.length; i++) hash = (Math.imul(hash, 31) + name.charCodeAt(i)) >>> 0;
  return `tint-${hash % TINTS}`;
}

export function swatch(look: Look): HTMLElement {
  const made = element("span", `swatch ${look.shape ?? ""}`);

  made.style.backgroundColor = `var(--${look.colour})`;
  return made;
}
