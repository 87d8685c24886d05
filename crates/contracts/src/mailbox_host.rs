use crate::text_enum;

text_enum! {
    /// Who hosts a recipient's mail. Only this word is stored, and never the domain. `none` is for a domain that takes
    /// no mail: it does not exist, or has a null MX record.
    pub enum MailboxHost {
        Gmail = "gmail",
        Microsoft = "microsoft",
        Yahoo = "yahoo",
        Apple = "apple",
        Proton = "proton",
        Gmx = "gmx",
        Zoho = "zoho",
        Fastmail = "fastmail",
        Yandex = "yandex",
        Qq = "qq",
        Proofpoint = "proofpoint",
        Mimecast = "mimecast",
        Other = "other",
        Nowhere = "none",
    }
}
