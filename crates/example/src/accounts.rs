//! Accounts and their passwords. Onceword stores neither.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Mutex, MutexGuard, PoisonError};

use actix_web::error::ErrorInternalServerError;
use actix_web::web;
use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use onceword_contracts::signup::ProofRedeemed;
use onceword_contracts::{Address, Secret};

const MIN_PASSWORD_CHARS: usize = 15;

#[derive(Clone)]
pub struct Account {
    pub id: String,
    /// Signs the person in, and is their `user_id` at Onceword. So a reset link stops working the moment
    /// the address changes, even if Onceword is down and cannot revoke it.
    pub canonical_email: String,
    /// The address as it was verified. Mail goes here, never to what a form says.
    pub email: Secret,
    /// The verification that proved that address.
    pub signup_id: String,
    password: PasswordHash,
    /// Advances with each new password, which ends every session.
    pub password_version: u32,
    /// Names the form that last reset the password, to recognise it if it comes again.
    last_reset_key: Option<String>,
}

impl Account {
    pub fn new(verified: ProofRedeemed, password: PasswordHash) -> Self {
        Self {
            id: crate::random_token(),
            canonical_email: verified.canonical_email.expose().to_owned(),
            email: verified.email,
            signup_id: verified.signup_id.to_string(),
            password,
            password_version: 0,
            last_reset_key: None,
        }
    }
}

pub enum Moved {
    Now,
    Already,
    /// Another account has the new address.
    Taken,
    /// The account's password or address is no longer what it was when the person asked.
    Outdated,
}

/// By canonical address.
#[derive(Default)]
pub struct Accounts(Mutex<HashMap<String, Account>>);

impl Accounts {
    pub fn find(&self, canonical_email: &str) -> Option<Account> {
        self.lock().get(canonical_email).cloned()
    }

    pub fn find_by_id(&self, id: &str) -> Option<Account> {
        self.lock().values().find(|account| account.id == id).cloned()
    }

    pub fn find_by_reset(&self, reset_key: &str) -> Option<Account> {
        self.lock().values().find(|account| account.last_reset_key.as_deref() == Some(reset_key)).cloned()
    }

    /// An account that has this address already stays as it is.
    pub fn create_or_find(&self, account: Account) -> Account {
        self.lock().entry(account.canonical_email.clone()).or_insert(account).clone()
    }

    /// `None` if there is no such account, or this reset has been done already.
    pub fn reset_password(
        &self,
        canonical_email: &str,
        password: PasswordHash,
        reset_key: &str,
    ) -> Option<Account> {
        let mut accounts = self.lock();
        let account = accounts.get_mut(canonical_email)?;
        if account.last_reset_key.as_deref() == Some(reset_key) {
            return None;
        }
        account.password = password;
        account.password_version += 1;
        account.last_reset_key = Some(reset_key.to_owned());
        Some(account.clone())
    }

    /// `asker` is the account as it was when its password was checked.
    pub fn change_address(&self, asker: &Account, new: &ProofRedeemed) -> Moved {
        let mut accounts = self.lock();
        let new_canonical = new.canonical_email.expose();
        if let Some(holder) = accounts.get(new_canonical) {
            return if holder.id == asker.id { Moved::Already } else { Moved::Taken };
        }
        let is_unchanged =
            |account: &Account| account.id == asker.id && account.password_version == asker.password_version;
        match accounts.entry(asker.canonical_email.clone()) {
            Entry::Occupied(entry) if is_unchanged(entry.get()) => {
                let canonical_email = new_canonical.to_owned();
                let email = new.email.clone();
                let moved = Account {
                    canonical_email,
                    email,
                    signup_id: new.signup_id.to_string(),
                    ..entry.remove()
                };
                accounts.insert(new_canonical.to_owned(), moved);
                Moved::Now
            }
            _ => Moved::Outdated,
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Account>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Reads a typed or pasted address as Onceword does at signup. `None` if it is no address.
pub fn canonical(typed: &Secret) -> Option<String> {
    // As Onceword's setting `mail.allow_non_ascii_local_part`.
    let allow_non_ascii_local_part = false;
    let address = Address::parse_pasted(typed.expose(), allow_non_ascii_local_part).ok()?;
    Some(address.canonical().expose().to_owned())
}

pub fn weakness(password: &Secret) -> Option<String> {
    let is_short = password.expose().chars().count() < MIN_PASSWORD_CHARS;
    is_short.then(|| format!("That password is too short. Use at least {MIN_PASSWORD_CHARS} characters."))
}

pub async fn hash(password: Secret) -> actix_web::Result<PasswordHash> {
    let salt: [u8; 16] = rand::random();
    web::block(move || Argon2::default().hash_password_with_salt(password.expose().as_bytes(), &salt))
        .await?
        .map_err(ErrorInternalServerError)
}

/// Does the same work without an account, so that the time taken does not tell who has one.
pub async fn verify(account: Option<Account>, password: Secret) -> actix_web::Result<Option<Account>> {
    let Some(account) = account else {
        return hash(password).await.map(|_| None);
    };
    let check = move || {
        let is_right =
            Argon2::default().verify_password(password.expose().as_bytes(), &account.password).is_ok();
        is_right.then_some(account)
    };
    Ok(web::block(check).await?)
}
