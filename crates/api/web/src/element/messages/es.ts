// Model-written, and not reviewed by a native speaker.

import type { Messages } from "./en.js";

export const es: Messages = {
  locale: "es",

  addressTitle: "Verifica tu correo",
  addressLead: "Escribe tu dirección y te enviaremos un código.",
  addressLabel: "Correo electrónico",
  start: "Enviar código",

  loadingTitle: "Un momento",
  loadingLead: "Buscando tu registro…",
  retry: "Intentar de nuevo",

  codeTitle: "Revisa tu correo",
  queued: "Solicitud recibida. Estamos enviando un código a",
  delayed: "Solicitud recibida. Está tardando más de lo normal en llegar a",
  sent: "Enviamos un código a",
  failedTitle: "El correo no llegó",
  failed: "No pudimos entregar el código a",
  failedAdvice: "Si la dirección está mal, usa otra. Si está bien, pide un código nuevo.",
  newestOnly: "Solo funciona el código más reciente.",
  lookFor: "Busca el correo con esta etiqueta.",
  codeLabel: (digits) => `Código de ${digits} dígitos`,
  confirm: "Verificar",
  resend: "Enviar otro código",
  resendIn: (time) => `Disponible en ${time}`,
  resendReady: "Ya puedes pedir un código nuevo.",
  resent: "Pediste un código nuevo. Los anteriores ya no funcionan.",
  noSendsLeft: "No podemos enviar más códigos para este registro.",
  changeAddress: "Usar otra dirección",

  expiredTitle: "Ese código caducó",
  exhaustedTitle: "Demasiados intentos fallidos",
  needsNewCode: "Para continuar, pide un código nuevo. Lo enviaremos a",

  verifiedTitle: "Correo verificado",
  verifiedLead: "Confirmaste",

  endedTitle: "Empecemos de nuevo",
  locked: "Se agotaron los intentos o los códigos de este registro. Empieza de nuevo para recibir otro.",
  over: "Este registro ya no está activo. Empieza de nuevo para recibir otro código.",
  used: "Este registro ya se verificó. Si aún no tienes una cuenta, empieza de nuevo.",
  cancelled: "Este registro se canceló. Vuelve al formulario para escribir tu dirección.",
  restart: "Empezar de nuevo",

  invalidAddress: "No podemos enviar a esa dirección. Revisa si tiene errores o prueba con otra.",
  incompleteCode: (digits) => `Escribe los ${digits} dígitos del código que aparece en el correo.`,
  wrongCode: "Ese código no es correcto. Revisa el correo e inténtalo de nuevo.",
  oldCode: "Ese código es de un correo anterior. Usa el del correo más reciente.",
  triesLeft: (tries) => (tries === 1 ? "Queda 1 intento." : `Quedan ${tries} intentos.`),
  limited: (when) => `Se pidieron demasiados códigos. Inténtalo de nuevo ${when}.`,
  tooSoon: (when) => `Todavía no podemos enviar otro código. Inténtalo de nuevo ${when}.`,
  now: "ahora",
  signupPaused: "Los registros están en pausa por ahora. Inténtalo de nuevo más tarde.",
  resendPaused: "El envío de códigos nuevos está en pausa. Usa el que tienes o inténtalo más tarde.",
  notAvailable: "No puedes registrarte aquí por ahora. Contacta con el soporte del sitio.",
  offline: "No podemos conectar con el servidor. Revisa tu conexión e inténtalo de nuevo.",
  unavailable: "El servicio está ocupado. Espera un momento e inténtalo de nuevo.",
  unexpected: (reference) =>
    `Algo falló de nuestro lado. Inténtalo de nuevo o da esta referencia al soporte: ${reference}`,
};
