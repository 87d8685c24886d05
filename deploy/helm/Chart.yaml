apiVersion: v2
name: onceword
description: Signup codes and password-reset mail, as three separately scaled services
type: application
version: 0.2.0
appVersion: 0.2.0
