// The body that Ory Kratos's courier posts to Onceword's /v1/messages. See docs/frameworks.md.
function(ctx)
  local data = ctx.template_data;

  // Traits and payloads have any shape, so a missing step gives null and no error.
  local at(value, path) = std.foldl(
    function(parent, name) if std.isObject(parent) && std.objectHas(parent, name) then parent[name],
    path,
    value
  );

  // People choose their own names. What Onceword would refuse is left out, so that the mail still goes.
  local isPrintable(char) =
    local point = std.codepoint(char);
    point >= 32 && (point < 127 || point > 159) && point != 8232 && point != 8233;
  local isLine(text) =
    std.isString(text) && text != '' && std.length(text) <= 100
    && std.filter(isPrintable, std.stringChars(text)) == std.stringChars(text);
  local firstLine(candidates) = (std.filter(isLine, candidates) + [null])[0];

  local traits = if std.objectHas(data, 'traits') then data.traits else at(data, ['identity', 'traits']);
  local browserLanguage =
    local values = at(ctx, ['request_headers', 'Accept-Language']);
    if std.isArray(values) && values != [] then std.split(std.split(values[0], ',')[0], ';')[0];

  // Change these two to fit your identity schema.
  local name = firstLine([at(traits, ['name', 'first']), at(traits, ['name'])]);
  local locale = firstLine([at(traits, ['locale']), at(data, ['transient_payload', 'locale']), browserLanguage]);

  // Onceword takes a lifetime of up to 30 days, or none.
  local minutes = at(data, ['expires_in_minutes']);
  local secret(kind) = {
    kind: kind,
    expires_in: if minutes != null && minutes > 0 && minutes <= 30 * 24 * 60 then minutes * 60,
  };

  // Kratos also tells an address that stays, when another address or a phone number has changed.
  local addresses = at(data, ['identity', 'verifiable_addresses']);
  local keepsAddress = std.isArray(addresses) && std.member([each.value for each in addresses], ctx.recipient);

  local mails = {
    verification_valid: secret('verify_address') { link: data.verification_url },
    verification_code_valid: secret('verify_address') { link: data.verification_url, code: data.verification_code },
    registration_code_valid: secret('verify_address') { code: data.registration_code },
    recovery_valid: secret('password_reset') { link: data.recovery_url },
    recovery_code_valid: secret('password_reset') { code: data.recovery_code },
    login_code_valid: secret('sign_in') { code: data.login_code },
    verification_invalid: { kind: 'no_account' },
    verification_code_invalid: { kind: 'no_account' },
    recovery_invalid: { kind: 'no_account' },
    recovery_code_invalid: { kind: 'no_account' },
    verifiable_address_changed: { kind: if keepsAddress then 'security_notice' else 'email_changed' },
    authenticator_key_added: { kind: 'security_notice', variables: { change: 'security_key_added' } },
    stub: error 'Onceword sends no free text, so it cannot send the test mail of the type stub',
  };

  assert ctx.message_type == 'email' : 'Onceword sends no ' + ctx.message_type;
  assert std.objectHas(mails, ctx.template_type) : 'no kind of mail is mapped to the type ' + ctx.template_type;
  local message = std.prune(mails[ctx.template_type] { to: ctx.recipient, locale: locale, variables+: { name: name } });

  // Kratos gives no id, and Jsonnet has no clock. The data is the same in each retry, and holds the secret or the
  // time of the change. Only a mail to an address without an account has neither.
  message { idempotency_key: 'kratos-' + std.md5(std.toString([ctx.template_type, message, data])) }
