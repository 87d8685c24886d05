//! Accounts and their passwords. Onceword stores neither.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Mutex, MutexGuard, PoisonError};

use actix_web::error::ErrorInternalServerError;
use actix_web::web;
use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use onceword_contracts::Secret;

const MIN_PASSWORD_CHARS: usize = 15;

#[derive(Clone)]
pub struct Account {
    /// The canonical address, which Onceword takes as a `user_id` and keeps sealed.
    pub id: String,
    /// The address as it was verified. Mail goes here, never to what a form says.
    pub email: Secret,
    pub password: PasswordHash,
}

#[derive(Default)]
pub struct Accounts(Mutex<HashMap<String, Account>>);

impl Accounts {
    pub fn find(&self, id: &str) -> Option<Account> {
        self.lock().get(id).cloned()
    }

    /// `false` if the address has an account already.
    pub fn create(&self, account: Account) -> bool {
        match self.lock().entry(account.id.clone()) {
            Entry::Occupied(_) => false,
            Entry::Vacant(place) => {
                place.insert(account);
                true
            }
        }
    }

    pub fn set_password(&self, id: &str, password: PasswordHash) -> Option<Account> {
        let mut accounts = self.lock();
        let account = accounts.get_mut(id)?;
        account.password = password;
        Some(account.clone())
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Account>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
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
