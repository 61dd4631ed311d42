/// SplitMix64, so that a seed generates the same chat on every platform.
pub struct Rng(pub u64);

impl Rng {
    pub fn gen_below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ mixed >> 31) % limit as u64) as usize
    }

    pub fn gen_up_to(&mut self, max: u32) -> u32 {
        self.gen_below(max as usize + 1) as u32
    }

    pub fn gen_one_in(&mut self, denominator: usize) -> bool {
        self.gen_below(denominator) == 0
    }

    pub fn choose<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.gen_below(choices.len())].clone()
    }
}
