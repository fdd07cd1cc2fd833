//! Compiles one kernel source for each method.

/// `NAME_plain`, and the same source with the attribute: `NAME_default` and `NAME_block`.
macro_rules! ours {
    (fn $name:ident($words:ident, $floats:ident, $out:ident, $n:ident) $body:block) => {
        ours!(@one $name plain [] ($words, $floats, $out, $n) $body);
        ours!(@one $name default [#[cancellable]] ($words, $floats, $out, $n) $body);
        ours!(@one $name block [#[cancellable(block)]] ($words, $floats, $out, $n) $body);
    };
    (
        @one $name:ident $method:ident [$($attribute:tt)*]
        ($words:ident, $floats:ident, $out:ident, $n:ident $(, $extra:ident: $type:ty)*) $body:block
    ) => {
        pastey::paste! {
            $($attribute)*
            #[kernel]
            pub unsafe fn [<$name _ $method>](
                $words: &[u32], $floats: &[f32], $out: *mut u32, $n: u32 $(, $extra: $type)*
            ) $body
        }
    };
}

/// As [`ours`], and the three ways that people poll by hand: `NAME_volatile`, `NAME_vote` and
/// `NAME_strips`. For those, the source names its main loop.
macro_rules! with_baselines {
    (
        fn $name:ident($words:ident, $floats:ident, $out:ident, $n:ident) {
            before { $($before:tt)* }
            $keyword:ident ($($head:tt)*) { $($body:tt)* }
            after { $($after:tt)* }
        }
    ) => {
        ours!(fn $name($words, $floats, $out, $n) {
            $($before)*
            $keyword $($head)* { $($body)* }
            $($after)*
        });
        ours!(@one $name volatile [] ($words, $floats, $out, $n, flag: *const u32, strip: u32) {
            $($before)*
            $keyword $($head)* {
                if unsafe { flag.read_volatile() } != 0 {
                    return;
                }
                $($body)*
            }
            $($after)*
        });
        ours!(@one $name vote [] ($words, $floats, $out, $n, flag: *const u32, strip: u32) {
            $($before)*
            $keyword $($head)* {
                if unsafe { $crate::methods::block_votes_to_stop(flag) } {
                    return;
                }
                $($body)*
            }
            $($after)*
        });
        ours!(@one $name strips [] ($words, $floats, $out, $n, flag: *const u32, strip: u32) {
            $($before)*
            in_strips!(flag, strip, $keyword ($($head)*) { $($body)* });
            $($after)*
        });
    };
}

/// A loop that reads the flag once every `$strip` iterations, written as one would by hand.
macro_rules! in_strips {
    ($flag:ident, $strip:ident, for ($i:tt in $range:expr) $body:block) => {
        let core::ops::Range { mut start, end } = $range;
        while start < end {
            if unsafe { $flag.read_volatile() } != 0 {
                return;
            }
            let stop = start + (end - start).min($strip as _);
            for $i in start..stop $body
            start = stop;
        }
    };
    ($flag:ident, $strip:ident, while ($($condition:tt)*) $body:block) => {
        'strips: loop {
            if unsafe { $flag.read_volatile() } != 0 {
                return;
            }
            for _ in 0..$strip / 4 {
                for _ in 0..4 {
                    let goes_on = $($condition)*;
                    if !goes_on {
                        break 'strips;
                    }
                    $body
                }
            }
        }
    };
}

/// Thread 0 reads the flag, and the block votes.
#[inline(always)]
pub unsafe fn block_votes_to_stop(flag: *const u32) -> bool {
    let reads = crate::thread::thread_idx_x() == 0;
    crate::thread::sync_threads_or(if reads {
        unsafe { flag.read_volatile() }
    } else {
        0
    }) != 0
}
