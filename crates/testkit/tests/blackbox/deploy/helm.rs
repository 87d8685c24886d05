//! The Helm chart without a cluster: the real binaries get what each rendered pod would.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use onceword_testkit::{EventReceiver, Port, Scratch, find_program, isolated, variable};
use serde_json::{Value, from_value, json};

use super::container::Container;
use super::{assert_fails, checkout, make_secrets, run};

fn helm(home: &Path, arguments: &[&str]) -> Result<Command> {
    let mut helm = isolated(&find_program("helm")?);
    helm.env("HOME", home).current_dir(checkout()).args(arguments);
    Ok(helm)
}

struct Release(Vec<Value>);

impl Release {
    /// The example values, and then `changes`.
    async fn render(changes: Value) -> Result<Self> {
        let home = Scratch::new()?;
        let (values, manifests) = (home.path().join("changes.json"), home.path().join("manifests.yaml"));
        fs::write(&values, changes.to_string())?;
        let mut template = helm(home.path(), &["template", "onceword", "deploy/helm"])?;
        template.args(["--values", "deploy/helm/example-values.yaml", "--values"]).arg(values);
        fs::write(&manifests, run(template).await?)?;
        let mut convert = helm(home.path(), &["template", "crates/testkit/fixtures/yaml-to-json"])?;
        convert.arg(format!("--set-file=manifests={}", manifests.display()));
        let converted = run(convert).await?;
        let line = converted.lines().find(|line| line.starts_with('{')).context("no JSON")?;
        Ok(Self(from_value(serde_json::from_str::<Value>(line)?["items"].take())?))
    }

    fn find(&self, kind: &str, name: &str) -> Option<&Value> {
        self.0.iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
    }

    #[track_caller]
    fn spec(&self, kind: &str, workload: &str) -> &Value {
        let Some(object) = self.find(kind, &format!("onceword-{workload}")) else {
            panic!("no {kind} for {workload}")
        };
        &object["spec"]
    }

    /// Whether the workload may connect to this port at any address, or else at exactly the block `cidr`.
    fn reaches(&self, workload: &str, cidr: Option<&str>, port: u16) -> bool {
        items(&self.spec("NetworkPolicy", workload)["egress"]).any(|rule| {
            let is_listed = items(&rule["to"]).any(|to| to["ipBlock"]["cidr"].as_str() == cidr);
            let is_open = items(&rule["ports"]).any(|open| open["port"] == port);
            (rule["to"].is_null() || is_listed) && (rule["ports"].is_null() || is_open)
        })
    }

    /// `folder` holds the files that the Secrets are made from.
    fn container(&self, kind: &str, workload: &str, folder: &Path) -> Result<Container> {
        let pod = &self.spec(kind, workload)["template"]["spec"];
        let own = &pod["containers"][0];
        let variables = items(&own["env"]).map(|entry| (string(&entry["name"]), string(&entry["value"])));
        let container = Container::new(from_value(own["command"].clone())?, variables.collect())?;
        for mount in items(&own["volumeMounts"]) {
            let volume = items(&pod["volumes"]).find(|volume| volume["name"] == mount["name"]);
            let (volume, mut files) = (volume.context("a mount has no volume")?, BTreeMap::new());
            if let Some(name) = volume["configMap"]["name"].as_str() {
                files = from_value(self.find("ConfigMap", name).context("no ConfigMap")?["data"].clone())?;
            }
            for source in items(&volume["projected"]["sources"]) {
                files.extend(documented_secret(&string(&source["secret"]["name"]), folder)?);
            }
            for (name, text) in files {
                container.mount(&format!("{}/{name}", string(&mount["mountPath"])), &text)?;
            }
        }
        Ok(container)
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn string(value: &Value) -> String {
    value.as_str().expect("the field is text").to_owned()
}

/// The entries of a Secret, as the manual's `kubectl` command makes them.
fn documented_secret(name: &str, folder: &Path) -> Result<BTreeMap<String, String>> {
    let manual = fs::read_to_string(checkout().join("docs/deployment.md"))?.replace("\\\n", " ");
    let start = format!("kubectl create secret generic {name} ");
    let flags = manual.lines().find_map(|line| line.strip_prefix(&start));
    let entry = |flag: &str| {
        let (key, file) = flag.trim_start_matches("--from-file=").split_once('=').context("no KEY=FILE")?;
        Ok((key.to_owned(), fs::read_to_string(folder.join(file))?))
    };
    flags.with_context(|| format!("the manual does not make {name}"))?.split_whitespace().map(entry).collect()
}

#[tokio::test]
async fn the_chart_passes_helm_lint_and_names_a_bad_value() -> Result<()> {
    let home = Scratch::new()?;
    for values in ["--values=deploy/helm/example-values.yaml", "--set=image.repository=onceword"] {
        run(helm(home.path(), &["lint", "--strict", "deploy/helm", values])?).await?;
    }
    for (changes, named) in [
        (json!({ "image": { "repository": "" } }), "image.repository"),
        (json!({ "api": { "replica": 3 } }), "replica"),
        (json!({ "api": { "reaches": ["cache"] } }), "api.reaches has cache"),
        (json!({ "console": { "enable": true } }), "enable"),
        (json!({ "console": { "enabled": true, "ingress": { "enabled": true } } }), "settings.console.url"),
        (json!({ "sender": { "autoscaling": { "prometheusUrl": "" } } }), "prometheusUrl"),
    ] {
        assert_fails(Release::render(changes).await, named);
    }
    Ok(())
}

#[tokio::test]
async fn the_binaries_accept_the_charts_settings_and_the_manuals_secrets() -> Result<()> {
    let (folder, closed) = (Scratch::new()?, Port::reserve()?);
    let (folder, nowhere) = (folder.path(), closed.address());
    let secrets = folder.join("secrets");
    make_secrets(&secrets, &format!("postgres://{nowhere}/onceword"), &format!("amqp://{nowhere}/onceword"))
        .await?;
    fs::write(secrets.join("provider-key"), "re_example\n")?;
    fs::write(secrets.join("webhook-secret"), "whsec_ZXhhbXBsZQ==\n")?;
    fs::write(secrets.join("oidc-client-secret"), "example\n")?;
    fs::write(secrets.join("events-webhook"), EventReceiver::SECRET)?;
    // Helm reads every number as a float, and its merge takes `false` for unset.
    let settings = json!({
        "database": { "transaction_pooler": true },
        "signup": { "allow_anonymous": false, "anonymous_sends_per_hour": 2_000_000, "code_ttl": "5m" },
        "brand": { "name": "Açaí \"&\" Co" },
        "providers": { "main": { "url": format!("https://{nowhere}") } },
        "events": {
            "enabled": true,
            "webhook_url": format!("https://{nowhere}/events"),
            "webhook_secret": { "file": "/run/onceword/events-webhook" },
        },
        "console": {
            "url": "https://onceword.example.com",
            "oidc": {
                "issuer": format!("https://{nowhere}"),
                "client_id": "onceword",
                "client_secret": { "file": "/run/onceword/oidc-client-secret" },
            },
            "access": { "help": { "roles": ["support"], "groups": ["help-desk"] } },
        },
    });
    let sender = json!({ "secrets": ["onceword-sender", "onceword-events"] });
    let values = json!({ "settings": settings, "sender": sender, "console": { "enabled": true } });
    let release = Release::render(values).await?;
    for service in ["api", "relay", "sender", "console"] {
        let mut container = release.container("Deployment", service, folder)?;
        run(container.command(&["--check"]).await?).await?;
        container.variables.insert(variable("signup.code_lenght"), "6".into());
        assert_fails(run(container.command(&["--check"]).await?).await, "code_lenght");
    }
    // The command has no `--check`. It turns to the database only once its settings are accepted.
    let migrate = release.container("Job", "migrate", folder)?;
    assert_fails(run(migrate.command(&[]).await?).await, "the database cannot be reached");
    let mut operator = release.container("Deployment", "operator", folder)?;
    operator.arguments = vec!["onceword".into()];
    assert_fails(run(operator.command(&["api-keys", "list"]).await?).await, "the database cannot be reached");
    Ok(())
}

#[tokio::test]
async fn each_service_is_probed_fenced_and_scaled_on_its_own() -> Result<()> {
    let release = Release::render(json!({})).await?;
    let settings = &release.find("ConfigMap", "onceword-settings").context("no settings")?["data"];
    let settings: Value = toml::from_str(&string(&settings["onceword.toml"]))?;
    for (service, scaler, reaches_broker, reaches_providers) in [
        ("api", "HorizontalPodAutoscaler", false, false),
        ("relay", "HorizontalPodAutoscaler", true, false),
        ("sender", "ScaledObject", true, true),
    ] {
        let deployment = release.spec("Deployment", service);
        let container = &deployment["template"]["spec"]["containers"][0];
        for probe in ["livenessProbe", "readinessProbe"] {
            let is_probed = |port: &&Value| port["name"] == container[probe]["httpGet"]["port"];
            let port = &items(&container["ports"]).find(is_probed).context("no such port")?["containerPort"];
            assert_eq!(settings[service]["operator_listen"], format!("0.0.0.0:{port}"));
        }
        let (pods, policy) =
            (&deployment["template"]["metadata"]["labels"], release.spec("NetworkPolicy", service));
        assert_eq!(&policy["podSelector"]["matchLabels"], pods);
        assert_eq!(&release.spec("PodDisruptionBudget", service)["selector"]["matchLabels"], pods);
        let reaches = |port| release.reaches(service, None, port);
        assert_eq!([5432, 5671, 443].map(reaches), [true, reaches_broker, reaches_providers], "{service}");
        assert_eq!(release.spec(scaler, service)["scaleTargetRef"]["name"], format!("onceword-{service}"));
        assert!(deployment["replicas"].is_null(), "an upgrade would undo the autoscaler's work");
    }
    let query = string(&release.spec("ScaledObject", "sender")["triggers"][0]["metadata"]["query"]);
    assert!(query.contains("onceword_messages_due"), "{query}");
    Ok(())
}

#[tokio::test]
async fn the_default_policies_reach_poolers_and_the_urls_in_the_values() -> Result<()> {
    let release = Release::render(json!({
        "env": {
            "OTEL_EXPORTER_OTLP_ENDPOINT": "https://otlp.example.com/v1:2",
            "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": "[2001:db8::1]:8200",
            "ONCEWORD__PROVIDERS__SPARE__URL": "http://mailpit:8025",
        },
        "settings": { "providers": {
            "main": { "url": "https://mail.example.com:8443/", "proxy": "http://proxy.example.com:3128" },
            "implicit": { "url": "smtps://mail.example.com" },
            "explicit": { "url": "smtp://mail.example.com" },
        } },
    }))
    .await?;
    for workload in ["api", "relay", "sender", "migrate", "operator"] {
        let (exports, sends) =
            (!["migrate", "operator"].contains(&workload), ["sender", "operator"].contains(&workload));
        for (ports, expected) in [
            (&[53, 5353, 5432, 6432, 6543][..], true),
            (&[4317, 4318, 8200], exports),
            (&[8025, 8443, 3128, 465, 587], sends),
            (&[443], exports || sends),
            (&[2, 80], false),
        ] {
            for &port in ports {
                assert_eq!(release.reaches(workload, None, port), expected, "{workload} to {port}");
            }
        }
    }
    Ok(())
}

/// The addresses are only compared as text.
#[tokio::test]
async fn the_default_policies_open_what_ses_needs_and_only_for_ses() -> Result<()> {
    let ses = |table: Value| json!({ "settings": { "providers": { "spare": table } } });
    for (values, uses_the_chain, has_a_webhook) in [
        (json!({}), false, false),
        (ses(json!({ "kind": "ses" })), true, false),
        (ses(json!({ "kind": "ses", "access_key_id": { "file": "id" }, "topic_arn": "arn" })), false, true),
        (json!({ "env": { "ONCEWORD__PROVIDERS__SPARE__KIND": "ses" } }), true, false),
    ] {
        let release = Release::render(values.clone()).await?;
        for cidr in ["169.254.170.23/32", "fd00:ec2::23/128", "169.254.169.254/32", "fd00:ec2::254/128"] {
            let reached =
                ["sender", "operator", "api", "relay"].map(|it| release.reaches(it, Some(cidr), 80));
            assert_eq!(reached, [uses_the_chain, uses_the_chain, false, false], "{cidr} with {values}");
        }
        assert_eq!(["sender", "api"].map(|it| release.reaches(it, None, 443)), [true, has_a_webhook]);
    }
    Ok(())
}

#[tokio::test]
async fn an_application_in_the_values_is_served_and_its_challenge_can_be_reached() -> Result<()> {
    let zephyr = json!({
        "mail": { "from": "hello@zephyr.example", "allowed_recipients": [] },
        "identity": { "sender_domains": ["zephyr.example"] },
        "signup": { "code_length": 6, "challenge": { "kind": "turnstile", "url": "https://check.example:8443/" } },
    });
    let lists = json!({ "name": "lists", "persistentVolumeClaim": { "claimName": "lists" } });
    let api = json!({ "volumes": [lists], "volumeMounts": [{ "name": "lists", "mountPath": "/lists" }] });
    let release =
        Release::render(json!({ "settings": { "apps": { "zephyr": zephyr } }, "api": api })).await?;
    assert_eq!([443, 8443].map(|port| release.reaches("api", None, port)), [true; 2]);
    let pod = &release.spec("Deployment", "api")["template"]["spec"];
    assert_eq!(
        (&pod["volumes"][2], &pod["containers"][0]["volumeMounts"][2]["mountPath"]),
        (&lists, &json!("/lists"))
    );

    let file =
        &release.find("ConfigMap", "onceword-settings").context("no settings")?["data"]["onceword.toml"];
    let settings = onceword_settings::Settings::from_toml(&string(file))?;
    let zephyr = settings.apps.require(&"zephyr".parse()?)?;
    assert_eq!((zephyr.signup.code_length, zephyr.limits_recipients()), (6, true));

    let by_variable = json!({ "env": { "ONCEWORD__APPS__ZEPHYR__SIGNUP__CHALLENGE__KIND": "hcaptcha" } });
    assert!(Release::render(by_variable).await?.reaches("api", None, 443));
    assert!(!Release::render(json!({})).await?.reaches("api", None, 443));
    Ok(())
}

#[tokio::test]
async fn an_operators_own_egress_rules_hold() -> Result<()> {
    let collector = "10.1.0.0/16";
    let release = Release::render(json!({
        "env": { "OTEL_EXPORTER_OTLP_ENDPOINT": "https://otlp.example.com" },
        "relay": { "reaches": ["anywhere"] },
        "networkPolicy": { "destinations": {
            "anywhere": {},
            "database": { "ports": [{ "port": 5433 }] },
            "providers": { "to": [{ "ipBlock": { "cidr": "10.2.0.0/16" } }], "ports": null },
            "telemetry": { "to": [{ "ipBlock": { "cidr": collector } }] },
        } },
    }))
    .await?;
    assert_eq!([5433, 5432, 443].map(|port| release.reaches("api", None, port)), [true, false, false]);
    assert!(release.reaches("api", Some(collector), 443));
    assert!(release.reaches("sender", Some("10.2.0.0/16"), 9999));
    assert!(release.reaches("relay", None, 9999));
    Ok(())
}

#[tokio::test]
async fn the_console_is_off_by_default_and_turning_it_on_changes_nothing_else() -> Result<()> {
    let is_of_console = |object: &&Value| object["metadata"]["name"] == "onceword-console";
    let (off, on) = (
        Release::render(json!({})).await?,
        Release::render(json!({ "console": { "enabled": true } })).await?,
    );
    let (added, others): (Vec<_>, Vec<_>) = on.0.iter().partition(is_of_console);
    assert_eq!(others, Vec::from_iter(&off.0));
    let mut kinds = Vec::from_iter(added.iter().map(|object| string(&object["kind"])));
    kinds.sort();
    assert_eq!(kinds, ["Deployment", "NetworkPolicy", "PodDisruptionBudget", "PodMonitor", "Service"]);
    // As after `helm upgrade --reuse-values` from a chart that had no console.
    assert_eq!(Release::render(json!({ "console": null })).await?.0, off.0);
    Ok(())
}

#[tokio::test]
async fn the_console_is_probed_routed_and_fenced() -> Result<()> {
    let callers = json!([{ "namespaceSelector": { "matchLabels": { "name": "ingress" } } }]);
    let release = Release::render(json!({
        "console": { "enabled": true, "ingress": { "enabled": true, "className": "inside", "tlsSecret": "tls" } },
        "settings": { "console": {
            "url": "https://onceword.example.com:8443/",
            "oidc": { "issuer": "https://login.example.com:9443/staff", "client_id": "onceword" },
        } },
        "networkPolicy": { "consoleCallers": callers },
    }))
    .await?;
    let pod = &release.spec("Deployment", "console")["template"];
    let (container, service) = (&pod["spec"]["containers"][0], release.spec("Service", "console"));
    for (setting, name) in [
        ("console.listen", &service["ports"][0]["targetPort"]),
        ("console.operator_listen", &container["readinessProbe"]["httpGet"]["port"]),
        ("console.operator_listen", &container["livenessProbe"]["httpGet"]["port"]),
    ] {
        let port = items(&container["ports"]).find(|port| port["name"] == *name).context("no such port")?;
        let given = items(&container["env"]).find(|it| it["name"] == variable(setting)).context("not set")?;
        assert_eq!(given["value"], format!("0.0.0.0:{}", port["containerPort"]));
    }
    assert_eq!(service["selector"], pod["metadata"]["labels"]);

    let (ingress, host) = (release.spec("Ingress", "console"), "onceword.example.com");
    assert_eq!([&ingress["rules"][0]["host"], &ingress["tls"][0]["hosts"][0]], [host; 2]);
    assert_eq!(
        ingress["rules"][0]["http"]["paths"][0]["backend"]["service"],
        json!({ "name": "onceword-console", "port": { "name": service["ports"][0]["name"] } })
    );
    let admitted = &release.spec("NetworkPolicy", "console")["ingress"][0];
    assert_eq!(admitted, &json!({ "from": callers, "ports": [{ "port": 8090 }] }));
    let reached = [5432, 443, 9443, 5671].map(|port| release.reaches("console", None, port));
    assert_eq!(reached, [true, true, true, false]);
    assert!(!release.reaches("api", None, 9443));
    Ok(())
}

#[tokio::test]
async fn only_the_sender_reaches_the_event_webhooks() -> Result<()> {
    let release = Release::render(json!({
        "console": { "enabled": true },
        "env": { "ONCEWORD__APPS__SHOP__EVENTS__WEBHOOK_URL": "https://shop.example:7003/events" },
        "settings": {
            "events": { "webhook_url": "http://backend:7001/events" },
            "apps": { "zephyr": { "events": { "webhook_url": "https://zephyr.example:7002/" } } },
        },
    }))
    .await?;
    for workload in ["api", "relay", "sender", "console", "migrate", "operator"] {
        let reached = [7001, 7002, 7003].map(|port| release.reaches(workload, None, port));
        assert_eq!(reached, [workload == "sender"; 3], "{workload}");
    }
    Ok(())
}
