fn main() {
    // `include_dir!` does not notice an added or removed file.
    println!("cargo::rerun-if-changed=built-in");
}
