//! The inner loops, on each instruction set. Run with `cargo bench`.

use divan::counter::ItemsCount;
use divan::{Bencher, black_box};
use hornbeam::criterion::{
    BinIndices, ClassCriterion, Criterion, Impurity, MeanCriterion, SquaredError, WeightedLabel,
};
use hornbeam::kernels::{Cpu, Cuts, DenseBins, GradHess, Lanes, PackedGradHess, RowSet};
use hornbeam::util::rng::{Rng, Stream};

const N_ROWS: usize = 4096;
const N_BINS: usize = 256;

fn main() {
    divan::main();
}

fn instruction_sets() -> Vec<&'static str> {
    Cpu::available().into_iter().map(|(name, _)| name).collect()
}

fn cpu(name: &str) -> Cpu {
    Cpu::available().into_iter().find(|(known, _)| *known == name).expect("a listed name").1
}

fn random(len: usize, bound: usize) -> Vec<u32> {
    let mut rng = Rng::new(0, bound, Stream::Rows);
    (0..len).map(|_| rng.below(bound) as u32).collect()
}

/// A column, and a node of `n_rows` scattered over it.
fn node(cpu: Cpu, n_rows: usize) -> (Vec<u32>, RowSet) {
    let mut rows = RowSet::default();
    cpu.load_rows(&random(n_rows, 8 * N_ROWS), &mut rows);
    (random(8 * N_ROWS, 20_000), rows)
}

#[divan::bench(args = instruction_sets())]
fn gather(bencher: Bencher, name: &str) {
    let (cpu, mut codes) = (cpu(name), Lanes::default());
    let (column, rows) = node(cpu, N_ROWS);
    bencher
        .counter(ItemsCount::new(N_ROWS))
        .bench_local(|| cpu.gather(&column, 1, &rows, &mut codes));
}

#[divan::bench(args = instruction_sets(), consts = [8, 48])]
fn count_lower<const N: usize>(bencher: Bencher, name: &str) {
    let (cpu, mut codes, mut bin_indices) = (cpu(name), Lanes::default(), Lanes::default());
    let (column, rows) = node(cpu, N);
    cpu.gather(&column, 1, &rows, &mut codes);
    bencher
        .counter(ItemsCount::new(N))
        .bench_local(|| cpu.count_lower(black_box(&codes), &mut bin_indices));
}

fn best_cut(bencher: Bencher, cpu: Cpu, criterion: &mut impl Criterion) {
    let (bin_indices, mut cuts) = (random(N_ROWS, N_BINS), Cuts::default());
    bencher.counter(ItemsCount::new(N_ROWS)).bench_local(|| {
        criterion.build_histogram(BinIndices::Listed(&bin_indices), N_BINS);
        criterion.sweep(0..N_BINS as u32 - 1, &mut cuts);
        cpu.best_cut(&cuts, criterion, 1.0, 0.0)
    });
}

#[divan::bench(args = instruction_sets())]
fn best_cut_of_numbers(bencher: Bencher, name: &str) {
    let mut criterion = MeanCriterion::new(SquaredError::times(1.0));
    let row = |label: u32| WeightedLabel { weight: 1.0, label: label.into() };
    criterion.load(random(N_ROWS, 100).into_iter().map(row));
    best_cut(bencher, cpu(name), &mut criterion);
}

#[divan::bench(args = instruction_sets())]
fn best_cut_of_seven_classes(bencher: Bencher, name: &str) {
    let mut criterion = ClassCriterion::new(Impurity::Gini);
    criterion.load(7, random(N_ROWS, 7).into_iter().map(|class| (1.0, class as u16)));
    best_cut(bencher, cpu(name), criterion.prepare());
}

#[divan::bench(args = instruction_sets())]
fn partition(bencher: Bencher, name: &str) {
    let (cpu, column, mut scratch) = (cpu(name), random(N_ROWS, N_BINS), Vec::new());
    bencher
        .counter(ItemsCount::new(N_ROWS))
        .with_inputs(|| Vec::from_iter(0..N_ROWS as u32))
        .bench_local_refs(|rows| cpu.partition_by(rows, &mut scratch, &column, |cell| cell > 100));
}

#[divan::bench(consts = [8, 16])]
fn dense_histogram<const WIDTH: usize>(bencher: Bencher) {
    let bytes = Vec::from_iter(random(N_ROWS * WIDTH, N_BINS).into_iter().map(|bin| bin as u8));
    let (items, rows) =
        (vec![PackedGradHess::of_row(-3.0, 1.0, 0); N_ROWS], Vec::from_iter(0..N_ROWS as u32));
    let mut bins = DenseBins::default();
    bencher
        .counter(ItemsCount::new(N_ROWS * WIDTH))
        .bench_local(|| bins.add(&bytes, WIDTH, &items, &rows));
}
