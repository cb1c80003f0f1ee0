//! Operations on single vectors. They are inlined, so they use the target features of an enclosing [`with_simd`].

use std::sync::LazyLock;

use pulp::Arch;

/// Returns the widest SIMD instruction set of this processor, unless `PARVECMF_SIMD` is `avx2` or `scalar`.
#[inline(always)]
pub fn detect_arch() -> Arch {
    static DETECTED_ARCH: LazyLock<Arch> = LazyLock::new(|| match std::env::var("PARVECMF_SIMD").as_deref() {
        #[cfg(target_arch = "x86_64")]
        Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
        Ok("scalar") => Arch::Scalar,
        _ => Arch::new(),
    });
    *DETECTED_ARCH
}

/// Like [`detect_arch`], but limited to 256-bit vectors.
#[inline(always)]
pub fn detect_narrow_arch() -> Arch {
    match detect_arch() {
        #[cfg(target_arch = "x86_64")]
        Arch::V4(simd) => Arch::V3(*simd),
        arch => arch,
    }
}

/// Prefetches the cache line that contains `value`.
#[inline(always)]
pub fn prefetch_line<T>(value: *const T) {
    // SAFETY: a prefetch cannot fault at any address, and every x86-64 processor supports it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(value.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// Prefetches `len` values from `start`.
#[inline(always)]
pub fn prefetch_row<T>(start: *const T, len: usize) {
    for line in 0..(len * size_of::<T>()).div_ceil(64) {
        prefetch_line(start.wrapping_byte_add(64 * line));
    }
}

/// Runs `kernel` with the target features of [`detect_arch`].
#[inline(always)]
pub fn with_simd<R>(kernel: impl FnOnce() -> R) -> R {
    detect_arch().dispatch(kernel)
}

/// Accumulates a dot product over padded slices. The summation order is fixed, so the result is bit-identical on every
/// processor.
#[derive(Default)]
pub struct DotAccumulator([f32; 16]);

impl DotAccumulator {
    #[inline(always)]
    pub fn add_products(&mut self, left: &[f32], right: &[f32]) {
        for (left, right) in left.as_chunks::<16>().0.iter().zip(right.as_chunks::<16>().0) {
            for lane in 0..16 {
                self.0[lane] += left[lane] * right[lane];
            }
        }
    }

    #[inline(always)]
    pub fn into_sum(self) -> f32 {
        // Without this barrier, the compiler infers a 2-lane width from the last additions and uses it for the whole
        // loop.
        let sums = std::hint::black_box(self.0);
        let eight_lanes: [f32; 8] = std::array::from_fn(|lane| sums[lane] + sums[lane + 8]);
        let four_lanes: [f32; 4] = std::array::from_fn(|lane| eight_lanes[lane] + eight_lanes[lane + 4]);
        (four_lanes[0] + four_lanes[2]) + (four_lanes[1] + four_lanes[3])
    }
}

#[inline(always)]
pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    let mut dot = DotAccumulator::default();
    dot.add_products(left, right);
    dot.into_sum()
}

#[inline(always)]
pub fn compute_norm(vector: &[f32]) -> f32 {
    dot(vector, vector).sqrt()
}

/// `sum += factor * vector`.
#[inline(always)]
pub fn add_scaled(sum: &mut [f32], factor: f32, vector: &[f32]) {
    sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += factor * value);
}

/// Rescales `vector` to `target_norm`. A vector whose norm is at most 1e-12 becomes zero.
#[inline(always)]
pub fn scale_to_norm(vector: &mut [f32], target_norm: f32) {
    let norm = compute_norm(vector);
    let factor = if norm > 1e-12 { target_norm / norm } else { 0.0 };
    vector.iter_mut().for_each(|value| *value *= factor);
}
