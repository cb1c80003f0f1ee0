//! Cache-line-aligned SIMD storage, and batched horizontal sums, for which `pulp` has no portable operation.

use bytemuck::{Pod, Zeroable};
use pulp::Simd;

/// Aligns a value to a cache line. `pulp`'s vectors have only the alignment of one lane, and a load that spans two
/// cache lines is slow.
#[repr(align(64))]
pub struct CacheAligned<T>(pub T);

/// Zeroed SIMD vectors aligned to a cache line, for a width that is known only at run time.
#[derive(Clone)]
pub struct AlignedVectors(Vec<CacheLine>);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; 16]);

impl AlignedVectors {
    pub fn zeros(width: usize) -> Self {
        Self(vec![CacheLine::zeroed(); width / 16])
    }
}

impl<V: Pod> AsRef<[V]> for AlignedVectors {
    #[inline(always)]
    fn as_ref(&self) -> &[V] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<V: Pod> AsMut<[V]> for AlignedVectors {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut [V] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// Lane `i` of the result is the sum of the lanes of `vectors[i]`. `vectors` must be [`CacheAligned`].
#[inline(always)]
pub fn sum_lanes<S: Simd>(simd: S, vectors: &[S::f32s]) -> S::f32s {
    #[cfg(target_arch = "x86_64")]
    {
        // The type of `simd` is known at compile time, so the downcasts have no run-time cost.
        let any_simd: &dyn std::any::Any = &simd;
        if let Some(&simd) = any_simd.downcast_ref() {
            return bytemuck::cast(x86::sum_lanes_avx512(simd, bytemuck::cast_slice(&vectors[..16])));
        }
        if let Some(&simd) = any_simd.downcast_ref() {
            return bytemuck::cast(x86::sum_lanes_avx2(simd, bytemuck::cast_slice(&vectors[..8])));
        }
    }
    let mut sums = [S::f32s::zeroed()];
    for (sum, &vector) in bytemuck::cast_slice_mut(&mut sums).iter_mut().zip(vectors) {
        *sum = simd.reduce_sum_f32s(vector);
    }
    sums[0]
}

/// Transpose-and-add reductions: each step folds the halves of two vectors into one vector.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256, __m512};

    use pulp::x86::{V3, V4};

    #[inline(always)]
    pub fn sum_lanes_avx512(simd: V4, vectors: &[__m512]) -> __m512 {
        let (first, second) = (reduce_four_vectors(simd, &vectors[0..]), reduce_four_vectors(simd, &vectors[4..]));
        let (third, fourth) = (reduce_four_vectors(simd, &vectors[8..]), reduce_four_vectors(simd, &vectors[12..]));
        add_adjacent_blocks(simd, add_adjacent_blocks(simd, first, second), add_adjacent_blocks(simd, third, fourth))
    }

    #[inline(always)]
    fn reduce_four_vectors(V4 { avx512f: isa, .. }: V4, vectors: &[__m512]) -> __m512 {
        let left = isa._mm512_add_ps(
            isa._mm512_unpacklo_ps(vectors[0], vectors[1]),
            isa._mm512_unpackhi_ps(vectors[0], vectors[1]),
        );
        let right = isa._mm512_add_ps(
            isa._mm512_unpacklo_ps(vectors[2], vectors[3]),
            isa._mm512_unpackhi_ps(vectors[2], vectors[3]),
        );
        isa._mm512_add_ps(isa._mm512_shuffle_ps::<0x44>(left, right), isa._mm512_shuffle_ps::<0xee>(left, right))
    }

    #[inline(always)]
    fn add_adjacent_blocks(V4 { avx512f: isa, .. }: V4, left: __m512, right: __m512) -> __m512 {
        isa._mm512_add_ps(isa._mm512_shuffle_f32x4::<0x88>(left, right), isa._mm512_shuffle_f32x4::<0xdd>(left, right))
    }

    #[inline(always)]
    pub fn sum_lanes_avx2(V3 { avx: isa, .. }: V3, vectors: &[__m256]) -> __m256 {
        let left =
            isa._mm256_hadd_ps(isa._mm256_hadd_ps(vectors[0], vectors[1]), isa._mm256_hadd_ps(vectors[2], vectors[3]));
        let right =
            isa._mm256_hadd_ps(isa._mm256_hadd_ps(vectors[4], vectors[5]), isa._mm256_hadd_ps(vectors[6], vectors[7]));
        isa._mm256_add_ps(
            isa._mm256_permute2f128_ps::<0x20>(left, right),
            isa._mm256_permute2f128_ps::<0x31>(left, right),
        )
    }
}
