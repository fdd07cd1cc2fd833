//! The loop kernels.

pub struct Case {
    pub name: &'static str,
    /// It is also polled by hand.
    pub baselines: bool,
    /// No tuning looks at it.
    pub held_out: bool,
    /// Its arithmetic is in floats, which may be fused differently once it is rewritten.
    pub floats: bool,
    /// What each thread gives for an `n`, where the plain kernel is not to be trusted for that.
    pub expected: Option<fn(u32, u32) -> u32>,
    /// It needs a cleared word for each of its tiles.
    pub clears_tiles: bool,
    pub threads: u32,
    /// The block size where there are few blocks.
    pub few_threads: u32,
}

impl Case {
    const fn in_floats(self) -> Self {
        Self {
            floats: true,
            ..self
        }
    }
}

const fn case(name: &'static str) -> Case {
    Case {
        name,
        baselines: false,
        held_out: false,
        floats: false,
        expected: None,
        clears_tiles: false,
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
    basic("mandelbrot").in_floats(),
    basic("search"),
    Case {
        floats: true,
        few_threads: 256,
        ..basic("tiled_matmul")
    },
    case("sha256"),
    case("sparse_matvec").in_floats(),
    case("block_reduction"),
    case("path_tracer").in_floats(),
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
    Case {
        expected: Some(xor_of_medians),
        ..case("core_sort")
    },
    case("other_crate"),
    case("recursion"),
    case("backtracking"),
    case("dyn_call"),
    case("function_pointer"),
    case("interpreter"),
    case("jump_table"),
    case("irreducible"),
    case("n_body").in_floats(),
    case("stencil").in_floats(),
    case("histogram"),
    case("warp_reduction"),
    case("naive_matmul").in_floats(),
    case("pointer_chase"),
    case("aes"),
    case("warp_gemv").in_floats(),
    case("radix_pass"),
    Case {
        clears_tiles: true,
        ..case("look_back_scan")
    },
    case("edit_distance"),
    case("bitonic_sort"),
    case("nearest_centroid").in_floats(),
    case("convolution").in_floats(),
    case("newton").in_floats(),
    held_out("attention").in_floats(),
    held_out("bvh_walk").in_floats(),
    held_out("binary_search"),
    held_out("hash_probe"),
    held_out("monte_carlo"),
    held_out("modular_power"),
    held_out("crc32"),
    held_out("life"),
    held_out("lorenz").in_floats(),
    held_out("merge"),
    held_out("substring_search"),
    held_out("top_k"),
    held_out("varint_decode"),
    held_out("chacha"),
    held_out("page_rank").in_floats(),
    held_out("find_roots"),
    held_out("binomial_tree").in_floats(),
    held_out("matrix_chain").in_floats(),
    held_out("butterflies"),
    held_out("layer_norm").in_floats(),
    held_out("trial_division"),
    held_out("long_addition"),
];

/// What a thread of `core_sort` gives. For that kernel, from rustc's own target, ptxas 13.0 makes plain
/// code that sorts wrongly in one thread of 400.
fn xor_of_medians(thread: u32, n: u32) -> u32 {
    let scramble = |x: u32| {
        let x = x.wrapping_mul(1664525).wrapping_add(1013904223);
        x ^ (x >> 15)
    };
    let len = 40 + scramble(scramble(scramble(0))) as usize % 8;
    let mut numbers = std::iter::successors(Some(scramble(thread)), |&x| Some(scramble(x)));
    (0..n).fold(0, |medians, _| {
        let mut keys = Vec::from_iter(numbers.by_ref().take(len));
        medians ^ *keys.select_nth_unstable(20).1
    })
}
