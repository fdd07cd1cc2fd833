//! A path tracer whose loops are in helpers.

use crate::*;

type Vector = [f32; 3];

#[inline(always)]
fn dot(a: Vector, b: Vector) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
fn along(from: Vector, direction: Vector, t: f32) -> Vector {
    [
        from[0] + direction[0] * t,
        from[1] + direction[1] * t,
        from[2] + direction[2] * t,
    ]
}

#[inline(always)]
fn random_direction(state: &mut u32) -> Vector {
    [(); 3].map(|()| {
        *state = scramble(*state);
        (*state >> 8) as f32 / 8388608.0 - 1.0
    })
}

/// How far along the ray it passes the middle of the nearest sphere that it hits.
#[inline]
fn nearest(spheres: &[f32], origin: Vector, direction: Vector) -> Option<f32> {
    let mut nearest = f32::MAX;
    for sphere in spheres.as_chunks::<4>().0 {
        let offset = along([sphere[0], sphere[1], sphere[2]], origin, -1.0);
        let t = dot(offset, direction);
        let miss = along(offset, direction, -t);
        if t > 0.01 && t < nearest && dot(miss, miss) < 0.05 * sphere[3] {
            nearest = t;
        }
    }
    (nearest < f32::MAX).then_some(nearest)
}

#[inline]
fn trace(spheres: &[f32], bounces: u32, state: &mut u32) -> f32 {
    let (mut origin, mut light) = ([0.5; 3], 1.0);
    for _ in 0..bounces {
        let direction = random_direction(state);
        let Some(t) = nearest(spheres, origin, direction) else {
            break;
        };
        origin = along(origin, direction, t);
        light *= 0.7;
    }
    light
}

ours! {
    fn path_tracer(words, floats, out, n) {
        let spheres = &floats[..4 * (20 + words[0] as usize % 2)];
        let bounces = 5 + words[1] % 2;
        let (mut state, mut light) = (words[id()], 0.0);
        for _ in 0..n {
            light += trace(spheres, bounces, &mut state);
        }
        unsafe { *out.add(id()) = light.to_bits() };
    }
}
