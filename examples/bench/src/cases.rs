//! The loop kernels.

pub struct Case {
    pub name: &'static str,
    /// It is also polled by hand.
    pub baselines: bool,
    /// No tuning looks at it.
    pub held_out: bool,
    /// Its arithmetic is in floats, which may be fused differently once it is rewritten.
    pub floats: bool,
    pub threads: u32,
    /// The block size with one block on each SM.
    pub few_threads: u32,
}

const fn case(name: &'static str) -> Case {
    Case {
        name,
        baselines: false,
        held_out: false,
        floats: false,
        threads: 256,
        few_threads: 32,
    }
}

const fn basic(name: &'static str) -> Case {
    Case {
        baselines: true,
        ..case(name)
    }
}

const fn held_out(name: &'static str) -> Case {
    Case {
        held_out: true,
        ..case(name)
    }
}

pub const ALL: &[Case] = &[
    basic("arithmetic"),
    basic("stream_sum"),
    basic("grid_stride"),
    Case {
        floats: true,
        ..basic("mandelbrot")
    },
    basic("search"),
    Case {
        floats: true,
        few_threads: 256,
        ..basic("tiled_matmul")
    },
    case("sha256"),
    Case {
        floats: true,
        ..case("sparse_matvec")
    },
    case("block_reduction"),
    Case {
        floats: true,
        ..case("path_tracer")
    },
    case("short_nest"),
    case("turns_costly"),
    Case {
        threads: 1024,
        ..case("register_limit")
    },
    case("long_rows"),
    case("plain_function"),
    case("not_inlined"),
    case("closure"),
    case("iterator_chain"),
    case("in_macro"),
    case("core_sort"),
    case("other_crate"),
    case("recursion"),
    case("backtracking"),
    case("dyn_call"),
    case("function_pointer"),
    case("interpreter"),
    case("jump_table"),
    case("irreducible"),
    Case {
        floats: true,
        ..held_out("n_body")
    },
    Case {
        floats: true,
        ..held_out("stencil")
    },
    held_out("histogram"),
    held_out("warp_reduction"),
    Case {
        floats: true,
        ..held_out("naive_matmul")
    },
    held_out("pointer_chase"),
];
