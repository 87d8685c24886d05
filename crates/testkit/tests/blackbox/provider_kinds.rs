//! The one list of providers. Each macro makes a test of every named `async fn(ProviderKind)` for each
//! of them, in a module named after the provider, so that the filter `::resend::` runs all of Resend's.

macro_rules! for_kind {
    ($module:ident, $kind:ident: $($case:ident),+) => {
        mod $module {
            $(
                #[tokio::test]
                async fn $case() -> anyhow::Result<()> {
                    super::$case(onceword_settings::ProviderKind::$kind).await
                }
            )+
        }
    };
}

macro_rules! for_hosted_kinds {
    ($($case:ident),+ $(,)?) => {
        for_kind!(resend, Resend: $($case),+);
        for_kind!(postmark, Postmark: $($case),+);
        for_kind!(sendgrid, Sendgrid: $($case),+);
        for_kind!(mailgun, Mailgun: $($case),+);
        for_kind!(ses, Ses: $($case),+);
    };
}

macro_rules! for_every_kind {
    ($($case:ident),+ $(,)?) => {
        for_hosted_kinds!($($case),+);
        for_kind!(mailpit, Mailpit: $($case),+);
    };
}
