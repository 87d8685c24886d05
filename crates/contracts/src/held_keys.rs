/// The ids of the keys that a process has in one setting.
#[derive(Debug, Clone)]
pub struct HeldKeys {
    /// Such as `keys.code`.
    pub setting: &'static str,
    /// The active one first.
    pub ids: Vec<Vec<u8>>,
}
