"""Runs a bare x86-64 program on one of Bochs's processors.

Usage: python bochs.py MODEL PROGRAM < BLOCK > BLOCK. A process can emulate only one model.
"""

import ctypes
import mmap
import struct
import sys
from pathlib import Path

import bochscpu
import bochscpu.cpu
import bochscpu.memory

# Their places in the list of Bochs's parameter `cpu.model`.
MODELS = {"skylake_x": 24, "tigerlake": 27, "sapphire_rapids": 28}
PAGE, LARGE_PAGE, MEMORY_SIZE = 4096, 2 << 20, 24 << 20
PAGE_TABLES, STACK, BLOCK, HEAP = 1 << 20, (8 << 20) - 8, 8 << 20, 16 << 20
PRESENT_AND_WRITABLE, IS_LARGE = 0x7, 0x80
BREAKPOINT = 3


def choose_model(name):
    """The Python binding has no option for it."""
    library = ctypes.CDLL(bochscpu._bochscpu.__file__)
    library.sim_get_param_enum.restype = ctypes.c_void_p
    parameter = ctypes.c_void_p(library.sim_get_param_enum(b"cpu.model"))
    library._ZN14bx_param_num_c15set_initial_valEl(parameter, ctypes.c_long(MODELS[name]))


def load(memory, program):
    """Maps each address to itself, copies the ELF segments, and gives the entry point."""
    for table in (PAGE_TABLES, PAGE_TABLES + PAGE):
        struct.pack_into("Q", memory, table, table + PAGE | PRESENT_AND_WRITABLE)
    pages = [at | PRESENT_AND_WRITABLE | IS_LARGE for at in range(0, MEMORY_SIZE, LARGE_PAGE)]
    struct.pack_into(f"{len(pages)}Q", memory, PAGE_TABLES + 2 * PAGE, *pages)
    entry, first, header_size, count = struct.unpack_from("<24xQQ14xHH", program)
    for header in range(first, first + count * header_size, header_size):
        kind, offset, address, size = struct.unpack_from("<I4xQQ8xQ", program, header)
        if kind == 1:
            memory[address : address + size] = program[offset : offset + size]
    return entry


def initial_state(entry):
    state = bochscpu.State()
    bochscpu.cpu.set_long_mode(state)
    state.cr3, state.rip, state.rsp, state.rflags = PAGE_TABLES, entry, STACK, 2
    state.rdi, state.rsi = BLOCK, HEAP
    # As an operating system would, turn on the SSE, AVX and AVX-512 registers.
    state.cr4 |= 1 << 9 | 1 << 10 | 1 << 18
    state.xcr0, state.mxcsr, state.mxcsr_mask = 0xE7, 0x1F80, 0xFFFF
    for name in ("cs", "ds", "es", "fs", "gs", "ss"):
        segment = bochscpu.Segment()
        segment.present, segment.limit = True, 0xFFFFFFFF
        segment.selector, segment.attr = (0x33, 0x22FB) if name == "cs" else (0x2B, 0xCF3)
        setattr(state, name, segment)
    return state


def main(model, program):
    block = sys.stdin.buffer.read()
    choose_model(model)
    session, memory = bochscpu.Session(), mmap.mmap(-1, MEMORY_SIZE)
    host = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for page in range(0, MEMORY_SIZE, PAGE):
        bochscpu.memory.page_insert(page, host + page)
    session.cpu.state = initial_state(load(memory, Path(program).read_bytes()))
    memory[BLOCK : BLOCK + len(block)] = block
    exceptions, hook = [], bochscpu.Hook()

    def stop(session, cpu, vector, *_):
        exceptions.append(vector)
        session.stop()

    hook.exception = hook.interrupt = stop
    session.run([hook])
    if exceptions[0] != BREAKPOINT:
        sys.exit(f"the program stopped with exception {exceptions[0]}")
    sys.stdout.buffer.write(memory[BLOCK : BLOCK + len(block)])


if __name__ == "__main__":
    main(*sys.argv[1:])
