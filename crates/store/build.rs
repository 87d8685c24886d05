fn main() {
    // The macro that embeds the migrations cannot tell cargo to watch them.
    println!("cargo::rerun-if-changed=migrations");
}
