apiVersion: v2
name: onceword
description: Signup codes and password-reset mail, as three separately scaled services
type: application
version: 0.1.0
appVersion: 0.1.0
